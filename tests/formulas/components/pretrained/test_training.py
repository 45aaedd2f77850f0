"""`udsr pretrain`, and the problems that it draws."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from harness import udsr
from search_harness import Learner
from searches import table

from udsr_dsl.cli.pretrain import TrainingLog
from udsr_dsl.formulas.components.pretrained.encoder import Encoder
from udsr_dsl.formulas.components.pretrained.objectives import screened
from udsr_dsl.formulas.components.pretrained.problems import generators_of
from udsr_dsl.formulas.components.pretrained.weights import read_weights
from udsr_dsl.language.spec import read_spec


def pretrain(*flags):
    return udsr("pretrain", "spec.sr", *flags)


def interrupted(*flags):
    with mock.patch.object(TrainingLog, "__call__", side_effect=KeyboardInterrupt):
        assert pretrain(*flags).exit_code == 130


def test_supervised_weights_favour_the_input_that_matters_and_serve_a_search():
    finished = pretrain("--objective", "sl", "--steps", 40)
    assert "step 40 of 40" in finished.stderr
    assert {path.name for path in Path().iterdir()} == {"spec.sr", "data.csv", "spec.safetensors"}
    for name, other in ("xz", "zx"):
        policy = Learner(Path("spec.sr").read_text(), 0, table(f"exp({name})", x=(0, 2), z=(0, 2)))
        right, wrong = policy.probabilities([["exp", name], ["exp", other]])
        assert right > 2 * wrong
    assert "x*exp(z)" in udsr("run", "spec.sr", "data.csv", "--seed", 0).stdout
    assert "40 steps of sl" in udsr("check", "spec.sr").stdout


def test_reinforcement_makes_better_samples_likelier():
    Path("spec.sr").write_text(  # no constant fits a target that varies
        "data { target y; input x }; library { + * exp 1 2 3 4 5 6 7 8 9 }; constraints { length 3..6 }"
    )
    assert pretrain("--objective", "rl", "--steps", 2).exit_code == 0
    text = Path("spec.sr").read_text() + "; pipeline { %s }"
    trained, blank = (
        Learner(text % pipeline, 0, table("x * exp(x)", x=(0, 2))).probabilities([["*", "x", "exp", "x"]])
        for pipeline in ('pretrained(path = "spec.safetensors")', "dsr")
    )
    assert trained > blank


def test_a_resumed_run_ends_with_the_same_file():
    pretrain("--steps", 3, "--out", "whole")
    interrupted("--steps", 3, "--out", "parts")
    assert not Path("parts").exists()
    assert "resumed" in pretrain("--steps", 3, "--out", "parts").stderr
    assert Path("parts").read_bytes() == Path("whole").read_bytes()


def test_a_checkpoint_of_another_run_is_refused_and_kept():
    interrupted("--steps", 3)
    kept = Path("spec.safetensors.checkpoint").read_bytes()
    Path("spec.sr").write_text(Path("spec.sr").read_text().replace("2..5", "2..6"))
    finished = pretrain("--steps", 3, "--seed", 1)
    assert finished.exit_code == 2
    assert re.search("spec.safetensors.checkpoint .* specs, seed", finished.stderr)
    assert Path("spec.safetensors.checkpoint").read_bytes() == kept


def test_training_goes_on_from_a_start():
    pretrain("--steps", 1, "--out", "first", "--seed", 5)
    pretrain("--steps", 1, "--out", "second", "--start", "first")
    first, second = read_weights("first"), read_weights("second")
    assert [run["seed"] for run in second.history] == [5, 0]
    assert 0 < max(np.abs(second.arrays[name] - array).max() for name, array in first.arrays.items()) < 1e-3


@pytest.mark.parametrize(
    ("flags", "spec", "words"),
    [
        (["--out", "data.csv"], None, "data.csv already exists"),
        (["--out", "nowhere/w"], None, "no folder nowhere"),
        (["--device", "abacus"], None, "device `abacus`"),
        (["--start", "data.csv"], None, "weights file data.csv is damaged"),
        (["--objective", "ml"], None, "'sl', 'rl'"),
        ([], "param k; model y = k * x", "no holes"),
        ([], "data { input x in 1..2 }; model y = log(-x) + ?f(x)", "defined on every row"),
    ],
)
def test_faults_are_named_and_nothing_is_written(flags, spec, words):
    if spec:
        Path("spec.sr").write_text(spec)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    finished = pretrain("--steps", 1, *flags)
    assert (finished.exit_code, words in finished.stderr) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "text",
    [
        "data { input x in 2..3 }; def bell(u) = exp(-u^2); library { + * bell 2 }",
        "data { input x in 2..3; input z }; library { + * sin }; model y = ?f(x) / ?f(x * z) + ?g(z)",
    ],
)
def test_problems_obey_the_spec_and_come_from_their_expressions(text):
    (generator,), rng = generators_of(read_spec(text)), np.random.default_rng(0)
    batch = generator.draw(12, rng)
    assert generator.space.admits(batch.truths).all()
    assert all(2 <= data.inputs["x"].min() <= data.inputs["x"].max() <= 3 for data in batch.data)
    losses = [
        screened(generator.space, data, batch.truths.take([i]), rng)[0] for i, data in enumerate(batch.data)
    ]
    assert max(losses) < 0.03  # some have noise
    assert np.median(losses) < 1e-20


def test_laws_use_their_inputs_about_once_and_obey_the_spec():
    text = "data { input a, b, c, d }; library { + * / sin CONST }; constraints { no a under sin }"
    shares = []
    for laws in (0, 1):
        (generator,) = generators_of(read_spec(text), laws)
        truths = generator.draw(30, np.random.default_rng(0)).truths
        assert generator.space.admits(truths).all()
        used = [{generator.space.names[t] for t in truths.expression(i)} for i in range(truths.size)]
        shares.append(np.mean([names >= {*"abcd"} for names in used]))
    assert shares[1] > max(0.6, shares[0] + 0.2)


def test_a_library_that_can_write_no_law_draws_from_its_priors():
    (generator,) = generators_of(
        read_spec("data { input x }; library { ^ atan 2 }; constraints { length 4..6 }"), 1
    )
    assert generator.space.admits(generator.draw(3, np.random.default_rng(0)).truths).all()


def test_training_and_search_see_the_same_policy():
    generator, rng = generators_of(read_spec("use standard"))[3], np.random.default_rng(0)
    batch, encoder = generator.draw(3, rng), Encoder(read_weights(""))
    encoding = encoder.encode(generator.vocabulary, batch.features)
    relatives = torch.from_numpy(generator.space.trace(batch.truths).relatives)
    together = encoder.logits(encoding, torch.arange(3), relatives)
    for i in range(3):
        np.testing.assert_allclose(encoder.network(encoding, i).logits(relatives)[i], together[i], atol=1e-4)
