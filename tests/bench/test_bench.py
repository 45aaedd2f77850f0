"""`udsr bench` on folders in PMLB's and SRSD's layouts, on files of laws, and on the built-in suite."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import udsr
from searches import table

import udsr_dsl
from udsr_dsl.bench import rounding, runs
from udsr_dsl.formulas.components.pretrained.weights import SHIPPED
from udsr_dsl.language.settings import COMPONENTS

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = "library { * sin }; constraints { length 1..4 }; pipeline { }; stop { evaluations 300 }\n"
METADATA = """\
# A comment = with a sign
dataset: {name}
description: |
    One state of a model, where a = the first input.

    x' = {formula}

    a in [1.0,3.0]
source: b = elsewhere
task: regression
"""


def add_problem(name, formula, stated=None, ranges=((1, 3), (1, 3))):
    columns, home = table(formula, 60, a=ranges[0], b=ranges[1]), Path("suite", name)
    home.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([*columns.values()])
    np.savetxt(home / f"{name}.tsv.gz", rows, "%.17g", "\t", header="a\tb\ttarget", comments="")
    (home / "metadata.yaml").write_text(METADATA.format(name=name, formula=stated or formula))
    return home


@pytest.fixture(autouse=True)
def _working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runs, "is_proved", lambda *_: False)  # it may start a process
    Path("spec.sr").write_text(SPEC)
    add_problem("easy", "a * sin(b)")


def bench(*flags):
    return udsr("bench", "spec.sr", "--problems", "suite", "--out", "runs.jsonl", *flags)


def rows_of(finished):
    assert finished.exit_code == 0, finished.stderr
    headings, _, *rows = ([cell.strip() for cell in line.split("|")] for line in finished.stdout.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def records():
    return [json.loads(line) for line in Path("runs.jsonl").read_text().splitlines()]


def test_the_table_has_a_row_for_each_spec_and_noise_level():
    add_problem("hard", "a * b + 0.01 * a")
    (add_problem("unknown", "a * b") / "metadata.yaml").unlink()
    (add_problem("classes", "a") / "metadata.yaml").write_text("task: classification\n")
    Path("poor.sr").write_text("model y = a * b")
    rows = rows_of(bench("poor.sr", "--noise", 0, "--noise", 0.01))
    assert [
        (row["spec"], row["noise"], row["runs"], row["recovered"], row["R² > 0.999"]) for row in rows
    ] == [
        ("spec.sr", "0", "3", "50.0% of 2", "100.0%"),
        ("poor.sr", "0", "3", "0.0% of 2", "66.7%"),
        ("spec.sr", "0.01", "3", "50.0% of 2", "100.0%"),
        ("poor.sr", "0.01", "3", "0.0% of 2", "66.7%"),
    ]
    clean, noisy = (r for r in records() if (r["spec"], r["problem"]) == ("spec.sr", "easy"))
    assert clean["expression"] == noisy["expression"] == "a*sin(b)"
    assert noisy["r2"] == 1  # the test rows have no noise


@pytest.mark.parametrize(
    ("truth", "found", "ranges", "recovered"),
    [
        ("a * b / (4 * pi)", "0.0795 * b * a", None, True),
        ("a**2 - b", "(a - 1) * (a + 1) - b + 0.9", None, True),
        ("a * b", "1.01 * a * b + 0.05", None, False),
        ("exp(a / 3) + b", "exp(0.33329 * a) + b", None, True),
        ("exp(a / 3) + b", "exp(0.335 * a) + b", None, False),
        ("sin(a)", "a - a^3 / 6 + a^5 / 120", ((-0.3, 0.3), (1, 2)), False),
        ("a * sqrt(b)", "a * sqrt(abs(b))", ((-1, 1), (0, 2)), True),
        ("1e-30 * a * b", "1e-30 * a * b^1.01", None, False),
    ],
)
def test_recovery_forgives_one_factor_or_offset_and_no_approximation(truth, found, ranges, recovered):
    add_problem("easy", truth.replace("pi", "3.141592653589793"), truth, ranges or ((1, 3), (1, 3)))
    Path("spec.sr").write_text(f"model y = {found}")
    rows_of(bench())
    assert [record["recovered"] for record in records()] == [recovered]


def write_laws(*laws):
    inputs = [{"name": "a", "low": 1, "high": 3}, {"name": "b", "low": 0.1, "high": 10, "log": True}]
    usual = {"name": "law", "formula": "a * b", "rows": 60, "inputs": inputs}
    Path("laws.jsonl").write_text("".join(json.dumps(usual | law) + "\n\n" for law in laws))


def test_sympy_proves_a_recovery_that_is_written_otherwise(monkeypatch):
    monkeypatch.setattr(runs, "is_proved", rounding.is_proved)
    write_laws({"formula": "a**2 - b"}, {"name": "real", "formula": "a**2 - b", "rounding": False})
    Path("spec.sr").write_text("model y = (a - 1) * (a + 1) - b")
    (row,) = rows_of(bench("--problems", "laws.jsonl"))
    assert (row["recovered"], row["by SymPy"]) == ("100.0%", "100.0% of 1")
    monkeypatch.setattr(rounding, "_PROVING_SECONDS", 0.001)
    assert rows_of(udsr("bench", "spec.sr", *LAWS))[0]["by SymPy"] == "0.0% of 1"


@pytest.mark.parametrize(
    ("found", "noise", "recovered"),
    [
        ("CONST * a * b / (CONST + b)", 0.05, True),
        ("3e-9 * a * b / (0.7001 + b)", 0, False),
        ("CONST * a * b / (CONST + b) + 1e-11 * sin(b)", 0.05, False),
        ("CONST * a * tanh(CONST * b)", 0.05, False),
    ],
)
def test_real_constants_are_not_rounded_but_under_noise_fitted_to_clean_rows(found, noise, recovered):
    write_laws({"formula": "3e-9 * a * b / (0.7 + b)", "rounding": False})
    Path("spec.sr").write_text(f"model y = {found}")
    rows_of(bench("--problems", "laws.jsonl", "--noise", noise))
    assert [(record["recovered"], record["r2"] > 0.9) for record in records()] == [(recovered, True)]


def test_rows_relative_noise_and_outliers_are_as_asked_and_make_another_run(monkeypatch):
    tables, start = [], runs.start
    monkeypatch.setattr(runs, "start", lambda *given: tables.append(given[1]) or start(*given))
    write_laws({"formula": "sqrt(a - 2) * b"}, {"name": "other"})
    Path("spec.sr").write_text("model y = a * b")
    for flags in [], ["--rows", 400, "--noise", 0.02, "--relative", "--outliers", 0.05], ["--rows", 9], []:
        rows_of(bench("--problems", "laws.jsonl", "--only", "^l", *flags))
    assert [len(one["a"]) for one in tables] == [60, 400, 9]
    spoilt = tables[1]
    errors = np.log(spoilt["target"] / (np.sqrt(spoilt["a"] - 2) * spoilt["b"]))
    assert np.sum(abs(errors) > 0.5) == 20
    assert np.std(errors[abs(errors) < 0.5]) == pytest.approx(0.02, rel=0.15)
    assert np.median(spoilt["b"]) == pytest.approx(1, rel=0.3)


def write_srsd(formulas):
    for name, formula in formulas.items():
        for seed, part in enumerate(("train", "test")):
            Path("srsd", part).mkdir(parents=True, exist_ok=True)
            columns = table(formula, 50, seed=seed, x0=(1e-3, 1e-1), x1=(1, 9), x2=(1e5, 1e6))
            np.savetxt(f"srsd/{part}/{name}.txt", np.column_stack([*columns.values()]))
    index = {name: {"sympy_eq_str": formula} for name, formula in formulas.items()}
    Path("srsd/supp_info.json").write_text(json.dumps(index))


def test_in_srsds_layout_a_term_counts_that_shows_only_far_beyond_the_data():
    write_srsd({"i.1": "6.6e-34*x0*x2", "i.2": "6.6e-34*x0*x2/sqrt(1 - 1e-18*x2**2)"})
    Path("spec.sr").write_text("model y = CONST * x0 * x2")
    rows_of(bench("--problems", "srsd"))
    assert [(record["problem"], record["recovered"]) for record in records()] == [
        ("i.1", True),
        ("i.2", False),
    ]


def test_records_of_the_first_release_are_reused():
    bench()
    (record,) = records()
    Path("runs.jsonl").write_text(json.dumps(dict(list(record.items())[:14])) + "\n")
    assert "holds 1 of the 1 runs" in bench().stderr


def test_a_formula_that_our_parser_refuses_is_not_judged_or_run():
    add_problem("easy", "a * b", "__import__('pathlib').Path('ran').touch()")
    finished = bench()
    assert rows_of(finished)[0]["recovered"] == "-"
    assert "metadata.yaml: recovery is not judged" in finished.stderr
    assert not Path("ran").exists()


def test_a_search_that_finds_nothing_is_a_miss():
    Path("spec.sr").write_text("model y = log(-a)")
    (row,) = rows_of(bench())
    assert (row["recovered"], row["median R²"], row["median size"]) == ("0.0%", "-inf", "-")
    assert rows_of(bench()) == [row]


def test_it_resumes_after_a_kill_in_the_middle_of_a_line():
    bench("--seeds", 3, "--noise", 0.1)
    whole, text = records(), Path("runs.jsonl").read_text()
    Path("runs.jsonl").write_text(text[: text.index("\n") + 60])
    assert "holds 1 of the 3 runs" in bench("--seeds", 3, "--noise", 0.1).stderr
    assert records()[0] == whole[0]
    assert [r | {"seconds": 0} for r in records()] == [r | {"seconds": 0} for r in whole]


def test_a_changed_spec_budget_or_problem_is_run_again():
    Path("base.sr").write_text(SPEC)
    Path("spec.sr").write_text('use "base.sr"')
    for change, flags, count in [
        (lambda: None, [], 1),
        (lambda: Path("base.sr").write_text(f"# A comment\n{SPEC}"), ["--evaluations", 300], 1),
        (lambda: None, ["--evaluations", 200], 2),
        (lambda: Path("base.sr").write_text(SPEC.replace("1..4", "1..3")), [], 3),
        (lambda: Path("spec.sr").write_text('use "base.sr"; pipeline { gp }'), [], 4),
        (lambda: add_problem("easy", "a * b"), [], 5),
    ]:
        change()
        assert rows_of(bench(*flags))[0]["runs"] == "1"
        assert len(records()) == count


def test_ablation_runs_each_alone_each_left_out_and_all():
    shutil.copy(SHIPPED, "w")
    Path("spec.sr").write_text(SPEC + 'pipeline { pretrained(path = "w"); dsr; gp }')
    assert [row["components"] for row in rows_of(bench("--ablate"))] == [
        *["pretrained", "dsr", "gp", "dsr+gp", "pretrained+gp", "pretrained+dsr", "pretrained+dsr+gp"]
    ]
    Path("spec.sr").write_text(SPEC + f"pipeline {{ {'; '.join(COMPONENTS)} }}")
    rows = rows_of(bench("--ablate", "--components", "gp+pretrained", "--components", "none"))
    assert [row["components"] for row in rows] == ["pretrained+gp", "none"]
    assert len(records()) == 8  # the first of these has run before


def test_the_built_in_suite_needs_no_files():
    Path("spec.sr").write_text("model y = x^4 + x^3 + x^2 + x")
    assert rows_of(udsr("bench", "spec.sr", "--out", "runs.jsonl"))[0]["runs"] == "12"
    assert [record["problem"] for record in records() if record["recovered"]] == ["nguyen_2"]


def test_only_the_command_line_can_see_the_known_formulas():
    package = Path(udsr_dsl.__file__).parent
    importers = {p.parent.name for p in package.rglob("*.py") if "udsr_dsl.bench" in p.read_text("utf-8")}
    assert importers == {"bench", "cli"}


LAWS, SRSD = ["--problems", "laws.jsonl"], ["--problems", "srsd"]


def data(content):
    return lambda: Path("suite/easy/easy.tsv.gz").write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "flags", "words"),
    [
        (lambda: shutil.rmtree("suite"), [], "cannot read suite"),
        (lambda: shutil.rmtree("suite/easy"), [], "holds no regression problem"),
        (data(b"version https://git-lfs"), [], "git lfs pull"),
        (data(gzip.compress(b"a\ttarget\n" + b"1\t2\n" * 9)[:-9]), [], "cannot read suite/easy/easy.tsv.gz"),
        (data(gzip.compress(b"a\tb\n1\t2\n")), [], "one of them `target`"),
        (data(gzip.compress(b"a\ttarget\n1\t2\nten\t3\n")), [], "easy.tsv.gz: column 'a', row 2"),
        (data(gzip.compress(b"a\ttarget\n1\t2\n2\t3\n")), [], "too few"),
        (lambda: Path("spec.sr").write_text("data { input c }"), [], "spec.sr on easy"),
        (lambda: None, ["--noise", "nan"], "noise must be"),
        (lambda: None, ["--outliers", 2], "outliers must be"),
        (lambda: None, ["--only", "("], "regular expression"),
        (lambda: None, ["--only", "hard"], "whose name matches 'hard'"),
        (lambda: None, ["--problems", "spec.sr"], "cannot read line 1 of spec.sr"),
        (lambda: write_laws({}, {}), LAWS, "line 3 of laws.jsonl: an earlier law"),
        (lambda: write_laws({"formula": "a * c"}), LAWS, "line 1 of laws.jsonl: `c` is not a column"),
        (lambda: write_laws({"formula": "log(-a)"}), LAWS, "undefined on nearly all"),
        (lambda: write_laws({"rows": "many"}), LAWS, '`rows` cannot be "many"'),
        (lambda: write_laws({"inputs": [{"name": "a", "low": 1}]}), LAWS, "`high` is missing"),
        (lambda: write_laws({"inputs": [{"name": "a", "low": 1, "high": 0}]}), LAWS, "must rise"),
        (
            lambda: write_srsd({"i": "x0"}) or Path("srsd/test/i.txt").write_text("1 2"),
            SRSD,
            "as many columns",
        ),
        (
            lambda: write_srsd({"i": "x0"}) or Path("srsd/supp_info.json").write_text("[]"),
            SRSD,
            "sympy_eq_str",
        ),
        (lambda: None, ["--time", 0], "time must be"),
        (lambda: None, ["--components", "gp"], "`gp` is not in the pipeline"),
        (lambda: None, ["--out", "suite"], "cannot write suite"),
    ],
)
def test_faults_are_named(spoil, flags, words):
    spoil()
    finished = bench(*flags)
    assert finished.exit_code == 2
    assert words in finished.stderr


@pytest.mark.parametrize("text", ["my notes", "a,b\n1,2\n", '{"format": 1}\n', '{"format": 1, "r2": 1}'])
def test_a_file_of_something_else_is_left_alone(text):
    Path("runs.jsonl").write_text(text)
    assert "line 1 of runs.jsonl is not a result" in bench().stderr
    assert Path("runs.jsonl").read_text() == text


def test_a_last_record_without_its_newline_is_kept():
    bench("--seeds", 2)
    text = Path("runs.jsonl").read_text()
    Path("runs.jsonl").write_text(text.rstrip())
    bench("--seeds", 2)
    assert Path("runs.jsonl").read_text() == text
