"""Whole searches: budgets, pipelines, and no state shared between them."""

import gc
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import torch
from harness import prepared
from searches import assert_formula, outcome, search, table, write_csv

import udsr_dsl
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.powers.pieces import Pieces
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.search.registry import KINDS
from udsr_dsl.language.settings import COMPONENTS

HARD = table("tanh(3*x) * z + 0.3", noise=0.05, x=(-1, 1), z=(1, 2))
SEARCHES = [
    ("use udsr", HARD, 1_200),
    ("library { + * exp CONST }; constraints { length 1..9 }", table("2.5**a", noise=0.1, a=(0, 2)), 1_500),
]


@pytest.mark.usefixtures("short_look")
def test_the_published_configuration_finds_a_polynomial_inside_an_exponential():
    truth = "sin(a) + exp(1.2*a**3 + 3.4*a*b)"
    result = search("use udsr", table(truth, rows=200, a=(-1, 1), b=(-1, 1)), 150_000)
    assert result.stopped == "exact"
    assert_formula(result.best.text, truth, a=(-2, 2), b=(-2, 2))


@pytest.mark.parametrize("pipeline", ["dsr", "dsr(objective = pqt)", "gp", "dsr; gp(elite = 0)"])
def test_each_pipeline_finds_a_small_formula(pipeline):
    spec = f"library {{ + * sin }}; constraints {{ length 1..6 }}; pipeline {{ {pipeline} }}"
    result = search(spec, table("x * sin(z)", x=(1, 2), z=(0, 3)), 3_000)
    assert_formula(result.best.text, "x * sin(z)", x=(-5, 5), z=(-5, 5))


@pytest.mark.parametrize("budget", [7, 1_234])
def test_a_search_spends_exactly_its_evaluations(budget):
    result = search("library { + * sin }; stop { evaluations 99999 }", HARD, budget)
    assert (result.evaluations, result.stopped) == (budget, "evaluations")


@pytest.mark.usefixtures("no_inquiry")
def test_the_spec_sets_the_budget_when_the_call_does_not():
    assert search("library { + * }; stop { evaluations 600 }", HARD, None).evaluations == 600


def test_a_rule_binds_the_search_until_it_is_removed():
    spec = "use udsr; library { sin cos }; constraints { length 1..3 }"
    columns = table("sin(cos(x))", x=(0, 3))
    assert search(spec, columns, 500).best.r2 < 0.9999
    assert search(spec + "; constraints -= { no nested trig }", columns, 500).best.text == "sin(cos(x))"


def test_a_search_in_which_nothing_is_defined_says_so():
    with pytest.raises(udsr_dsl.SearchError, match="defined on every row"):
        search("library { log }; constraints { length 2..3 }", table("x", x=(-2, -1)), 100)


def solo_run(folder, spec, columns, evaluations):
    folder.mkdir()
    (folder / "solo.sr").write_text(f"{spec}\ndata {{ target y }}")
    write_csv(folder / "solo.csv", columns)
    flags = ["--evaluations", str(evaluations), "--seed", "0", "--jobs", "1", "--json"]
    command = [sys.executable, "-m", "udsr_dsl", "run", folder / "solo.sr", folder / "solo.csv", *flags]
    return outcome(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


@pytest.mark.usefixtures("no_inquiry")
def test_searches_in_one_process_equal_each_other_and_a_solo_run(tmp_path):
    def report(arguments):
        return outcome(search(*arguments).to_dict())

    in_turn = list(map(report, reversed(SEARCHES)))[::-1]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(report, SEARCHES)) == in_turn
    assert solo_run(tmp_path / "solo", *SEARCHES[0]) == in_turn[0]


def test_a_search_leaves_global_generators_and_threads_alone():
    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return generators, torch.get_num_threads()

    before = state()
    search(*SEARCHES[1])
    assert state() == before


def test_a_search_leaves_no_large_buffer_to_the_cycle_collector():
    def holders():
        return {id(one) for one in gc.get_objects() if type(one) in (Pieces, Search, Scorer)}

    gc.disable()
    try:
        before = holders()
        search("pipeline { powers; gp }", table("tanh(3*x) + x", noise=0.1, x=(-1, 1)), 3_000)
        assert holders() <= before
    finally:
        gc.enable()


def test_every_component_that_a_spec_can_name_has_an_implementation():
    assert KINDS.keys() == COMPONENTS.keys()


@pytest.mark.parametrize(
    ("spec", "obstacles"),
    [
        ("", {}),
        ("model y = x * ?f(z)", {}),
        ("grammar { E -> x | z | CONST | E * E }", {}),
        ("model y = x * LINEAR([z, 1])", {"powers": "no hole", "aif": "no hole"}),
        ("param k", {"aif": "`param`"}),
        ("library { + sin }", {"powers": "CONST"}),
    ],
)
def test_a_component_says_why_it_cannot_run(spec, obstacles):
    space, data = prepared(f"data {{ target y }}; {spec}", HARD)
    found = {name: words for name, kind in KINDS.items() if (words := kind.obstacle(space.spec, data.rows))}
    assert found.keys() == obstacles.keys()
    assert all(obstacles[name] in words for name, words in found.items())


def test_a_subsearch_keeps_to_its_budget_and_starts_from_its_seeds():
    truth = "x * sin(z * sin(x)) + z * sin(sin(z))"
    spec = f"data {{ target y }}; library {{ + * sin }}; guess y = {truth}; pipeline {{ gp }}"
    space, data = prepared(spec, table(truth, x=(1, 2), z=(0, 3)))
    (guess,) = space.spec.guesses
    seeds = [(guess.written, Formula(guess.expr, {}))]
    with closing(Search.of(space, data, np.random.default_rng(0), seeds)) as subsearch:
        assert (subsearch.run(Budget(evaluations=30)), subsearch.evaluations) == ("exact", 30)
        assert subsearch.finalists()[-1].loss < 1e-20
