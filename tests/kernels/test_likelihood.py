"""The compiled likelihood against scikit-learn, plain NumPy, finite differences and torch."""

import math

import numpy as np
import pytest
import torch
from scipy.special import i0e
from sklearn.gaussian_process import GaussianProcessRegressor, kernels as sk

from udsr_dsl.kernels.base_kernels import BASE_KERNELS, CHANGES, KINDS
from udsr_dsl.kernels.description import terms_of
from udsr_dsl.kernels.kernel import Kernel, combined, covariance, free_values, node
from udsr_dsl.kernels.likelihood import CompiledLikelihood
from udsr_dsl.kernels.model import NO_NOISE, Model
from udsr_dsl.kernels.optimiser import Optimiser
from udsr_dsl.kernels.patterns import Patterns
from udsr_dsl.kernels.posterior import Posterior
from udsr_dsl.kernels.sample import Sample
from udsr_dsl.kernels.torch_likelihood import TorchLikelihood
from udsr_dsl.language.checking.kernel_grammar import TOKENS


def base(kind, *values, column=0):
    return Kernel(kind, -1 if kind in ("C", "WN") else column, tuple(map(math.log, values)))


def sample_of(rows, inputs=1, seed=0, errors=False):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-2, 2, (inputs, rows)).round(2)  # so that some repeat
    target = np.sin(4 * points[0]) + points[-1] / 2 + rng.normal(0, 0.2, rows)
    return Sample(points, target, rng.uniform(0.01, 0.1, rows) if errors else None)


def cycle(variance, smoothness, period):
    """scikit-learn's periodic kernel is PER plus its mean."""
    mean = i0e(smoothness**-2)
    return combined("+", [base("PER", variance * (1 - mean), smoothness, period), base("C", variance * mean)])


LINE = Kernel("LIN", 0, (math.log(0.5), math.pi / 2))
PAIRS = {
    "SE": (base("SE", 2, 0.4), 2 * sk.RBF(0.4)),
    "RQ": (base("RQ", 0.7, 0.3, 0.5), 0.7 * sk.RationalQuadratic(0.3, 0.5)),
    "LIN": (LINE, 0.5 * sk.DotProduct(0.0, "fixed")),
    "PER": (cycle(1.5, 0.8, 1.3), 1.5 * sk.ExpSineSquared(0.8, 1.3)),
    "composite": (
        combined("+", [combined("*", [base("SE", 2, 3), cycle(1, 1.2, 1.6)]), LINE, base("RQ", 0.1, 1, 2)]),
        2 * sk.RBF(3) * sk.ExpSineSquared(1.2, 1.6)
        + 0.5 * sk.DotProduct(0.0, "fixed")
        + 0.1 * sk.RationalQuadratic(1, 2),
    ),
    "two inputs": (combined("*", [base("SE", 2, 0.4), base("SE", 1, 3, column=1)]), 2 * sk.RBF([0.4, 3])),
}


def loaded(likelihood, kernel, free=None):
    likelihood.load(kernel, free or [True] * len(kernel.vector()))
    return likelihood.value(np.array(kernel.vector()))


@pytest.mark.parametrize("errors", [False, True], ids=["fitted noise", "stated errors"])
@pytest.mark.parametrize("name", PAIRS)
def test_likelihood_and_predictions_agree_with_scikit_learn(name, errors):
    (ours, theirs), sample = PAIRS[name], sample_of(70, 1 + (name == "two inputs"), errors=errors)
    model = Model(ours, NO_NOISE if errors else math.log(0.05))
    theirs = theirs + 1.0 if errors else theirs + 1.0 + sk.WhiteKernel(0.05)
    peer = GaussianProcessRegressor(theirs, alpha=sample.known_noise, optimizer=None)
    peer.fit(sample.points.T, sample.target)
    assert -loaded(CompiledLikelihood(sample), model.whole) == pytest.approx(
        peer.log_marginal_likelihood(), 1e-10
    )
    points, posterior = sample_of(20, len(sample.points), seed=1).points * 1.5, Posterior(model, sample)
    mean, sd = peer.predict(points.T, return_std=True)
    np.testing.assert_allclose(posterior.mean(points), mean, atol=1e-9)
    np.testing.assert_allclose(np.sqrt(posterior.variance(points)), sd, atol=1e-9)


def test_a_fit_reaches_the_optimum_of_scikit_learn():
    sample = sample_of(60)
    fit = Optimiser(Model(base("SE", 1, 1), math.log(0.1)), CompiledLikelihood(sample))
    fit.advance(50, 1e-6)
    theirs = 1.0 * sk.RBF(0.5) + sk.ConstantKernel(1.0, "fixed") + sk.WhiteKernel(0.1)
    peer = GaussianProcessRegressor(theirs, alpha=0).fit(sample.points.T, sample.target)
    assert -fit.misfit == pytest.approx(peer.log_marginal_likelihood(), abs=1e-4)


def random_kernel(rng, depth):
    kind = rng.choice(["+", "*", "*", "CP", "CW"] if depth else ["C", "WN", "LIN", "SE", "SE", "RQ", "PER"])
    children = [random_kernel(rng, rng.integers(depth)) for _ in range(3 if kind == "*" else 2) if depth]
    kernel = node(str(kind), -1 if kind in ("C", "WN") else int(rng.integers(2)), children)
    values = rng.normal(0, 0.5, len(kernel.values)).tolist()
    return kernel.with_values(*values[:1], *(sorted(values[1:]) if children else values[1:]))


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_sweep_agrees_with_its_twins(seed):
    rng = np.random.default_rng(seed)
    sample = sample_of([5, 16, 33, 150][seed % 4], inputs=2, errors=seed % 3 == 0)
    kernel = Model(random_kernel(rng, 3), -1.0).whole
    free, values = free_values(kernel), np.array(kernel.vector())
    compiled, twin = CompiledLikelihood(sample), TorchLikelihood(sample, torch.device("cpu"))
    assert loaded(compiled, kernel, free) == pytest.approx(loaded(twin, kernel, free), 1e-10)
    solution, expected = compiled.solve(), twin.solve()
    np.testing.assert_allclose(solution.gradient, expected.gradient, atol=1e-7)
    np.testing.assert_allclose(solution.information, expected.information, atol=1e-7)
    other = random_kernel(rng, 2)
    ours, theirs = (one.contract(other, one.inverse()) for one in (compiled, twin))
    np.testing.assert_allclose(ours.traces, theirs.traces, atol=1e-7)
    np.testing.assert_allclose(ours.solved, theirs.solved, atol=1e-7)
    steps = 1e-5 * np.eye(len(values))[free]
    differences = [(compiled.value(values + step) - compiled.value(values - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(solution.gradient, differences, rtol=1e-4, atol=1e-5)


def test_the_language_names_every_kind():
    assert set(KINDS) == set(TOKENS)


@pytest.mark.parametrize("kind", [*BASE_KERNELS, *CHANGES])
def test_every_kind_has_a_start_and_is_compiled_as_it_is_defined(kind):
    sample = sample_of(30)
    if kind in CHANGES:
        values = (1.0, -0.5, 0.5)[: len(KINDS[kind].parameters)]
        kernel = Kernel(kind, 0, values, (base("SE", 1, 1), LINE))
    else:
        start = KINDS[kind].start(Patterns(sample, sample.target), 0, False, np.random.default_rng(0))
        kernel = base(kind).with_values(0.3, *start)
    assert len(kernel.values) == len(kernel.parameters)
    compiled, twin = CompiledLikelihood(sample), TorchLikelihood(sample, torch.device("cpu"))
    whole = Model(kernel, -1.0).whole
    assert loaded(compiled, whole) == pytest.approx(loaded(twin, whole), 1e-10)
    np.testing.assert_allclose(compiled.solve().gradient, twin.solve().gradient, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_terms_add_up_to_their_kernel(seed):
    kernel, points = random_kernel(np.random.default_rng(seed), 4), sample_of(9, inputs=2).points
    pairs = points[:, :, None], points[:, None, :], np.eye(9)
    np.testing.assert_allclose(
        sum(covariance(term, *pairs) for term in terms_of(kernel)), covariance(kernel, *pairs)
    )


def test_a_covariance_without_a_factor_scores_as_impossible():
    sample = sample_of(60)
    assert loaded(CompiledLikelihood(sample), base("SE", 1, 50)) == math.inf


def test_inducing_points_come_close_to_the_exact_posterior():
    sample, model = sample_of(400), Model(base("SE", 1, 0.4), math.log(0.04))
    points = np.linspace(-2, 2, 30)[None]
    exact, approximate, subset = (
        Posterior(model, sample),
        Posterior(model, sample, 60),
        Posterior(model, sample.take(slice(60))),
    )
    np.testing.assert_allclose(approximate.mean(points), exact.mean(points), atol=2e-3)
    np.testing.assert_allclose(approximate.variance(points), exact.variance(points), rtol=0.02)
    assert np.abs(subset.mean(points) - exact.mean(points)).max() > 0.05
