"""Rules, pipelines and limits, and how files and amendments combine."""

import json
from dataclasses import fields

import pytest

from udsr_dsl.errors import SpecError
from udsr_dsl.language.rules import kinds as rules
from udsr_dsl.language.rules.primitives import MAX_LENGTH
from udsr_dsl.language.settings import COMPONENTS, GpSettings, Pipeline, Stop
from udsr_dsl.language.spec import bind, load_spec, read_spec

TRIG = frozenset({"sin", "cos", "tan", "asin", "acos", "atan"})  # `cot` joins only where a spec names it
BASE = """
library { + * sin exp CONST LINEAR([x]) }
constraints { length 1..9; no nested trig; at most 2 CONST; exclusive LINEAR, CONST; no sin beside exp }
pipeline { dsr; gp(population = 20, generations = 3) }
stop { time 2 min }
data { target y; input x }
"""


def bound(text):
    return bind(read_spec(text), None)


@pytest.fixture
def amended(tmp_path):
    (tmp_path / "base.sr").write_text(BASE)
    return lambda text: bind(read_spec(f'use "base.sr"\n{text}', tmp_path / "spec.sr"), None)


def names(text):
    return frozenset(text.split())


@pytest.mark.parametrize(
    ("text", "kind", "values"),
    [
        ("length 1..15", rules.Length, (1, 15)),
        ("length 3..inf", rules.Length, (3, MAX_LENGTH)),
        ("depth 2 .. 8", rules.Depth, (2, 8)),
        ("at most 1 LINEAR", rules.Count, (names("LINEAR"), 0, 1)),
        ("at least 1 x, -", rules.Count, (names("x -"), 1, MAX_LENGTH)),
        ("exactly 2 -1.0", rules.Count, (names("-1"), 2, 2)),
        ("at most 1 1", rules.Count, (names("1"), 0, 1)),
        ("no nested trig", rules.NotUnder, (TRIG, TRIG)),
        ("no +, * under exp", rules.NotUnder, (names("+ *"), names("exp"))),
        ("no / directly under /, **", rules.NotDirectlyUnder, (names("/"), names("/ ^"))),
        ("no x beside CONST", rules.NotBeside, (names("x"), names("CONST"))),
        ("x only under sin, cos", rules.NeedsAncestor, (names("x"), names("sin cos"))),
        ("only inputs under log", rules.OnlyUnder, (names("x"), names("log"))),
        ("exclusive trig, exp", rules.Exclusive, ({TRIG, names("exp")},)),
        ("invertible above LINEAR", rules.InvertibleAbove, (names("LINEAR"),)),
        ("no inverse pairs", rules.NoInversePairs, ()),
        ("no constant operands", rules.NoConstantOperands, ()),
        ("prefer length 10", rules.PreferLength, (10,)),
        ("prefer uniform arity", rules.PreferUniformArity, ()),
        ("prefer sin by 0.5", rules.PreferTokens, (names("sin"), 0.5)),
    ],
)
def test_rules(text, kind, values):
    (rule,) = bound(f"data {{ input x }}; library {{ + }}\nconstraints {{ {text} }}").rules
    assert rule == kind(*values, span=None, text="")
    assert rule.text == rule.span.text == text


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("", "+ * sin exp CONST LINEAR x"),
        ("library { - 2 }", "- 2 x"),
        ("library += { tanh sin }", "+ * sin exp CONST tanh LINEAR x"),
        ("library -= { trig * LINEAR }", "+ exp CONST x"),
        ("library += { log }; library { / }; library += { cos }", "/ cos x"),
        ("library += { LINEAR([1]) }", "+ * sin exp CONST LINEAR LINEAR x"),
        ("library += { LINEAR([1]) }; library -= { LINEAR([1 * x]) }", "+ * sin exp CONST LINEAR x"),
    ],
)
def test_libraries_are_replaced_or_amended(amended, text, tokens):
    assert [token.name for token in amended(text).tokens] == tokens.split()


@pytest.mark.parametrize(
    ("text", "gone", "new"),
    [
        ("constraints { depth 1..4 }; constraints += { depth 1..5 }", [], ["depth 1..5"]),
        ("constraints { length 2..5 }", ["length 1..9"], ["length 2..5"]),
        ("constraints { at most 2 CONST; at most 1 CONST }", [], ["at most 1 CONST"]),
        ("constraints -= { length 1..9 }", ["length 1..9"], []),
        ("constraints -= { no trig under trig }", ["no nested trig"], []),
        ("constraints -= { exclusive CONST, LINEAR }", ["exclusive LINEAR, CONST"], []),
        ("constraints -= { no exp beside sin }", ["no sin beside exp"], []),
        ("library -= { CONST }", ["at most 2 CONST", "exclusive LINEAR, CONST"], []),
        ("library -= { sin }", ["no nested trig", "no sin beside exp"], []),
        ("library -= { sin }; constraints { no nested trig }", ["no sin beside exp"], []),
        ("constraints { at least 1 tanh }", [], ["at least 1 tanh"]),
    ],
)
def test_rules_accumulate(amended, text, gone, new):
    inherited = [rule.text for rule in amended("").rules]
    assert [rule.text for rule in amended(text).rules] == [r for r in inherited if r not in gone] + new


@pytest.mark.parametrize(
    ("text", "dsr", "gp"),
    [
        ("pipeline { }", False, None),
        ("pipeline { gp() }", False, GpSettings()),
        ("pipeline += { gp(generations = 5) }", True, GpSettings(population=20, generations=5)),
        ("pipeline -= { gp; aif }", True, None),
        ("pipeline -= { gp }; pipeline += { gp }", True, GpSettings()),
    ],
)
def test_pipelines(amended, text, dsr, gp):
    assert amended(text).pipeline == Pipeline(dsr=COMPONENTS["dsr"]() if dsr else None, gp=gp)


@pytest.mark.parametrize("component", COMPONENTS)
def test_every_setting_can_be_set(component):
    wanted = {
        field.name: field.metadata.get("choices", field.metadata.get("range", ["file"]))[-1]
        for field in fields(COMPONENTS[component])
    }
    settings = ",\n".join(f"{name} = {json.dumps(value)}" for name, value in wanted.items())
    pipeline = bound(f"pipeline {{ {component}({settings}) }}").pipeline
    assert vars(getattr(pipeline, component)) == wanted


@pytest.mark.parametrize(
    ("text", "stop"),
    [
        ("", Stop(120, None)),
        ("stop { time 0.5 h }", Stop(1800, None)),
        ("stop { evaluations 2e6 }", Stop(None, 2_000_000)),
        ("stop += { evaluations 10; time 3s }", Stop(3, 10)),
        ("stop += { evaluations 10 }; stop -= { time }", Stop(None, 10)),
        ("stop -= { time 120 s }; stop += { evaluations 10 }", Stop(None, 10)),
    ],
)
def test_limits(amended, text, stop):
    assert amended(text).stop == stop


def test_no_use_means_standard():
    assert bound("library += { tanh }").rules == bound("use standard; library += { tanh }").rules != ()


def test_an_own_library_without_use_inherits_only_pipeline_and_stop():
    own, standard = bound("library { + sin CONST }"), bound("use standard")
    assert (own.rules, own.pipeline, own.stop) == ((), standard.pipeline, standard.stop)
    assert own.holes[0].library_span.file == "<spec>"
    assert bound("use standard; library { + sin CONST }").rules


def test_files_are_found_beside_their_user_and_taken_once(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/shared.sr").write_bytes(b"\xef\xbb\xbfconst g = 9.81\r\n")
    (tmp_path / "lab/one.sr").write_text('use "shared.sr"')
    (tmp_path / "spec.sr").write_text('use udsr; use "lab/one.sr"; use "lab/shared.sr"')
    spec = bind(load_spec(tmp_path / "spec.sr"), None)
    assert spec.tokens[-1].value == 9.81
    assert spec.stop == bound("use udsr").stop


def test_text_without_a_path_uses_files_of_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "base.sr").write_text("const g = 9.81")
    monkeypatch.chdir(tmp_path)
    assert bound('use "base.sr"').rules == bound("use standard").rules


@pytest.mark.parametrize(
    ("files", "place", "words"),
    [
        ({"a.sr": b'use "b.sr"', "b.sr": b'\nuse "a.sr"'}, "b.sr:2:5", "a.sr uses b.sr uses a.sr"),
        ({"a.sr": b'use "./a.sr"'}, "a.sr:1:5", "use each other"),
        ({"a.sr": b'use "b.sr"\nlibrary += { f }'}, "a.sr:1:5", "there is no file"),
        ({"a.sr": b'use "b.sr"', "b.sr": b"# \xe9"}, "a.sr:1:5", "not UTF-8"),
        ({"a.sr": b'use "b.sr"; const k = 1', "b.sr": b"const k = 2"}, "a.sr:1:19", "b.sr:1:7"),
        ({"a.sr": b'use "b.sr"; data { input x }', "b.sr": b"set s = sinn"}, "b.sr:1:9", "unknown name"),
        ({"a.sr": b"\xff\xfe"}, "None", "not UTF-8"),
        ({}, "None", "cannot read"),
        ({"a.sr": b"#" * 100_001}, "None", "too long"),
    ],
)
def test_faulty_files(tmp_path, files, place, words):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SpecError) as caught:
        load_spec(tmp_path / "a.sr")
    (found,) = caught.value.diagnostics
    assert str(found.span).endswith(place)
    assert words in str(found)
