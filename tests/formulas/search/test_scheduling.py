"""How the work is shared, and what the optional components of `standard` may and may not do."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from harness import packed, prepared
from searches import table

from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.frames import frames_of, score_shapes
from udsr_dsl.formulas.obstacles import turned_off
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.search.scheduling import Schedule
from udsr_dsl.language.settings import AifSettings

ODDS, TURNS = {"a": 2.0, "b": 1.0, "c": 1.0}, {"a": 300, "b": 2_000, "c": 500}


def shares(schedule, odds=ODDS, gains=None):
    """Of the next million evaluations. `gains` has the bits and numbers that some show for each turn."""
    work = Counter()
    while work.total() < 1_000_000:
        one = schedule.next(odds)
        schedule.charge(one, TURNS[one], *(gains or {}).get(one, (0, 0)))
        work[one] += TURNS[one]
    return [work[one] / work.total() for one in ODDS]


def test_work_follows_progress_down_to_a_floor_and_returns_to_the_odds():
    schedule = Schedule()
    assert shares(schedule) == pytest.approx([0.5, 0.25, 0.25], abs=0.01)
    assert shares(schedule, gains={"b": (30, 1)}) == pytest.approx([2 / 7, 4 / 7, 1 / 7], abs=0.01)
    shares(schedule)
    assert shares(schedule) == pytest.approx([0.5, 0.25, 0.25], abs=0.01)


def test_the_same_gain_counts_for_more_with_less_work_or_fewer_numbers():
    _, slow, quick = shares(Schedule(), gains={"b": (5, 2), "c": (5, 2)})
    assert quick > 1.5 * slow
    _, law, series = shares(Schedule(), gains={"b": (5, 1), "c": (5, 12)})
    assert law > 1.5 * series


def test_turns_that_were_not_wanted_are_not_made_up():
    schedule = Schedule()
    shares(schedule)
    assert shares(schedule, ODDS | {"a": 0.0})[0] == 0
    assert shares(schedule)[0] == pytest.approx(0.5, abs=0.01)


def started(spec, columns):
    space, data = prepared(f"data {{ target y }}; {spec}", columns)
    return closing(Search.of(space, data, np.random.default_rng(0)))


def test_every_component_of_the_default_gets_turns_and_keeps_the_rules(monkeypatch):
    monkeypatch.setattr(tuning, "OPTIONAL_HEAD_START", 1)
    monkeypatch.setattr(tuning, "LONGEST_HEAD_START", 1)
    monkeypatch.setattr("udsr_dsl.formulas.components.powers.tuning.OPENING", 300)
    spec = (
        "constraints { length 1..7 }; pipeline += { dsr(batch = 50); gp(population = 50, generations = 3) }"
    )
    with started(spec, table("sin(3*a) * a + exp(b) / (1 + b)", rows=60, a=(1, 2), b=(1, 3))) as search:
        while search.evaluations < 5_000:
            assert not search.advance(Budget())
        worked = {type(one).__name__ for one, account in search._schedule.accounts.items() if account.spent}
        assert worked == {"Powers", "Aif", "Pretrained", "NoneType"}
        assert max(len(finalist.tokens) for finalist in search.finalists()) <= 7
        assert not search.state().notes


def test_an_optional_component_is_silent_until_it_is_named():
    reserve, asked = (prepared(f"data {{ target y; input x }}; {x}")[0] for x in ("", "pipeline += { aif }"))
    assert reserve.spec.pipeline.aif and not turned_off(reserve, 10)
    assert asked.spec.pipeline.aif == AifSettings() and "`aif`" in dict(turned_off(asked, 10))


@pytest.mark.parametrize(("more", "needed"), [("", False), ("pipeline += { pretrained }", True)])
def test_a_spec_without_dsr_needs_no_torch_unless_it_asks_for_pretrained(more, needed):
    space, _ = prepared(f"data {{ target y; input x }}; {more}\npipeline -= {{ dsr }}")
    assert space.spec.pipeline.needs_torch is needed


@pytest.mark.parametrize(
    ("rule", "fits"),
    [("", [True, True]), ("at most 1 CONST", [True, False]), ("length 1..3", [False, False])],
)
def test_a_shape_gets_the_scale_and_offset_that_the_rules_allow(rule, fits):
    for offset, fit in zip((0, 7), fits, strict=True):
        with started(f"constraints {{ {rule} }}", table(f"{offset} - 3*sin(x)", x=(0, 3))) as search:
            shapes = packed(search.scorer.space, [["sin", "x"]])
            scored = score_shapes(search.context, frames_of(search.scorer.space), shapes)
            assert scored.population is shapes and (scored.losses[0] < 1e-9) == fit
