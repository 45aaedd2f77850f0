"""The search finds what was planted, within the spec's bounds and the run's limits."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from harness import udsr
from planted_matrices import STRUCTURES, planted
from sklearn.impute import KNNImputer

import udsr_dsl
from udsr_dsl.errors import SearchError, SpecError
from udsr_dsl.language.matrix_forms import PRODUCTIONS, G, Rewrite, form_of, steps_from
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax.matrix_notation import read_structure
from udsr_dsl.matrices.folds import BlockFitter, split
from udsr_dsl.runs import launch as conduct

CLUSTERS = "grammar { G -> GG+G | MG+G | GM'+G }\nconstraints { length 1..9 }"


def small(name, noise=0.2):
    return planted(name, noise, 0, rows=60, columns=30, size=3)


def search(lines, matrix, **options):
    return udsr_dsl.compile(f"use matrices\n{lines}").run(matrix, **{"seed": 0, "jobs": 1} | options)


def scored(result):
    return [one.structure for level in result.levels for one in level.candidates]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("binary-features", "GG+G | MG+G | BG+G }\nconstraints { length 1..5"),
        ("random-walk", "GG+G | CG+G | GC'+G }\nconstraints { length 1..5"),
    ],
)
def test_first_level(name, rules):
    assert search(f"grammar {{ G -> {rules} }}", small(name)).structure == STRUCTURES[name]


def test_two_clusters_are_not_called_a_feature():
    for seed in range(2):
        matrix = planted("clustering", 0.3, seed, rows=30, columns=12, size=2)
        assert search("grammar { G -> BG+G | MG+G }\nconstraints { at most 1 + }", matrix).structure == "MG+G"


def test_sparse_coding():
    matrix = planted("sparse-coding", 0.02, 0, rows=100, columns=20, size=8)
    result = search("grammar { G -> GG+G | exp(G).*G }\nconstraints { at most 1 +; at most 1 exp }", matrix)
    assert (result.structure, result.name) == ("(exp(G).*G)G+G", "sparse coding")


@pytest.mark.parametrize("name", ["low-rank", "clustering"])
def test_filled_cells_beat_nearest_neighbours(name):
    matrix = small(name)
    hidden = np.random.default_rng(0).random(matrix.shape) < 0.2
    gappy = np.where(hidden, np.nan, matrix)
    result = search("grammar { G -> GG+G | MG+G }\nconstraints { at most 1 + }", gappy)
    filled = result.predict(gappy)
    assert result.structure == STRUCTURES[name]
    assert (filled[~hidden] == matrix[~hidden]).all()
    assert np.mean((filled - matrix) ** 2) < np.mean((KNNImputer().fit_transform(gappy) - matrix) ** 2)


def test_a_dynamical_system_fills_new_rows_from_their_neighbours():
    matrix = planted("dynamical-system", 0.05, 0, rows=120, columns=16, size=5)
    result = search("grammar { G -> GG+G | CG+G }\nconstraints { at most 2 + }", matrix[:90])
    assert result.structure == "(CG+G)G+G"
    new = matrix[90:].copy()
    new[5::8] = np.nan
    assert np.mean((result.predict(new) - matrix[90:])[5::8] ** 2) < 0.4


@pytest.mark.parametrize("scale", [1e-150, 1e150, np.geomspace(1e-3, 1e3, 30)], ids=["tiny", "huge", "mixed"])
def test_noise_has_no_structure_in_any_units(scale):
    noise = (np.random.default_rng(0).standard_normal((60, 30)) + 3) * scale
    result = search(CLUSTERS, noise)
    assert (result.structure, result.stopped, len(result.levels)) == ("G", "gain", 1)


def test_column_means_are_not_taken_for_structure():
    result = search(CLUSTERS, small("clustering", 0.05) + np.linspace(0, 50, 30))
    assert result.structure == "MG+G"


def test_a_required_token_is_reached_through_steps():
    result = search(
        "grammar { G -> GG+G | exp(G).*G }\nconstraints { exactly 1 exp; at most 1 + }", small("low-rank")
    )
    assert result.structure.count("exp") == 1
    assert [(one.structure, one.admitted) for one in result.levels[0].candidates] == [("GG+G", False)]
    with pytest.raises(SearchError, match="before it had scored a structure"):
        search("constraints { at least 1 exp }", small("low-rank"), evaluations=1)


def test_every_production_can_be_fitted_anywhere():
    rng, shape = np.random.default_rng(0), (4, 14)
    matrix = np.where(rng.random(shape) < 0.1, np.nan, rng.integers(2, size=shape))
    fitter = BlockFitter(matrix, split(shape, rng)[0], 0.01, (0,), lambda: True)
    for first in steps_from(G, PRODUCTIONS):
        form = G.after(first)
        for second in steps_from(form, PRODUCTIONS):
            thirds = list(steps_from(form.after(second), PRODUCTIONS))
            lineage = (first, second, thirds[rng.integers(len(thirds))])
            assert np.isfinite(fitter.densities(lineage, None)).all()


@pytest.mark.parametrize(
    ("name", "steps", "kinds"),
    [
        ("co-clustering", [((), "GM'+G"), ((0,), "MG+G"), ((), "M(GM'+G)+G")], "+M+GM"),
        ("binary-factorisation", [((), "BG+G"), ((1,), "GB'+G"), ((), "(BG+G)B'+G")], "++BGB"),
    ],
)
def test_moving_the_brackets_keeps_the_fit(name, steps, kinds):
    matrix, changes = small(name, 0.5), []
    lineage = tuple(Rewrite(path, form_of(read_structure(text))) for path, text in steps)
    for fold in split(matrix.shape, np.random.default_rng(0))[:3]:
        fitter = BlockFitter(matrix, fold, 1e-4, (0,), lambda: False)
        changes.append(np.mean(fitter.densities(lineage, None) - fitter.densities(lineage[:2], None)))
        assert "".join(node.kind for node in fitter.model(lineage).nodes()) == kinds
    assert np.median(changes) > -0.3


def test_limits():
    counted = search("", small("co-clustering"), evaluations=2)
    assert (counted.evaluations, counted.stopped, sorted(scored(counted))) == (
        2,
        "evaluations",
        ["GG+G", "MG+G"],
    )
    with pytest.raises(SearchError, match="more time"):  # G would be a finding
        search("", small("co-clustering"), time=1e-6)
    with pytest.raises(SpecError, match="`--device` does not apply"):
        search("", small("low-rank"), device="cuda")


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    spec, data = tmp_path / "spec.sr", tmp_path / "data.csv"
    spec.write_text("use matrices\ngrammar { G -> MG+G | GM'+G }\nconstraints { length 1..9; at most 1 M' }")
    pd.DataFrame(small("co-clustering")).add_prefix("c").to_csv(data, index=False)
    straight = udsr_dsl.load(spec).run(data, seed=0, jobs=2, evaluations=100)
    assert straight.structure == "M(GM'+G)+G"
    assert set(scored(straight)) == {"MG+G", "GM'+G", "M(MG+G)+G", "M(GM'+G)+G", "(MG+G)M'+G"}

    checked = udsr_dsl.load(spec)._checked
    request = conduct.request_for(checked, Stop(None, 100), 0, 1)
    watching = replace(request, watch=lambda progress: progress.evaluations > 3 and request.interrupt.set())
    assert conduct.start(checked, data, watching, tmp_path / "run").stopped == "interrupted"
    resumed = json.loads(udsr("resume", tmp_path / "run", "--json").stdout)
    assert resumed | {"seconds": 0} == straight.to_dict() | {"seconds": 0}
    saved = udsr_dsl.load_result(tmp_path / "run")
    assert all((saved.factors[name] == values).all() for name, values in straight.factors.items())


@pytest.mark.parametrize("linked", [False, True])
def test_scales_depend_on_each_other_only_if_they_were_drawn_so(linked):
    rng = np.random.default_rng(0)
    log_sd = rng.standard_normal((300, 1 if linked else 8)) + 0.5 * rng.standard_normal((300, 8))
    codes = np.exp(log_sd) * rng.standard_normal((300, 8))
    matrix = codes @ rng.standard_normal((8, 32)) + rng.normal(0, 0.1, (300, 32))
    result = search("grammar { G -> GG+G | exp(G).*G }\nconstraints { at most 2 +; at most 1 exp }", matrix)
    assert result.structure == STRUCTURES["dependent-scales" if linked else "sparse-coding"]
