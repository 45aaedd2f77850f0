"""Predictive densities and filled cells, against dense closed forms and plain sums."""

import itertools

import numpy as np
import pytest
from plain_matrices import drawn
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from udsr_dsl.matrices.folds import held_out_densities
from udsr_dsl.matrices.gibbs import Hyperpriors
from udsr_dsl.matrices.predictive import NewRows, noise_of_new_rows, predict_rows

PRIORS = Hyperpriors(shape=5.0, rate=2.5, level_variance=0.3)
KNOWN, TIMES, WIDTH = np.array([0, 1, 3, 4, 5, 8, 9, 10, 12, 13]), np.array([2, 6, 7, 14]), 5
NOISE = np.linspace(0.3, 0.6, WIDTH)

pytestmark = pytest.mark.parametrize("gaps", [False, True], ids=["whole", "with empty cells"])


def case(structure, gaps, size=2):
    rng = np.random.default_rng(1)
    root = drawn(structure, (len(KNOWN), WIDTH), PRIORS, rng, size, KNOWN)
    rows = root.value[: len(TIMES)] + rng.normal(0, 0.5, (len(TIMES), WIDTH))
    if gaps:
        rows[[0, 1, 1, 3], [2, 0, 4, 1]] = np.nan
    return root, rows


def gaussian_part(node, basis):
    return basis.T @ (node.variance.reshape(-1, 1) * basis)


def mixture(row, weights, means, covariances):
    """The log density of the observed cells, and the conditional mean of the others."""
    seen = ~np.isnan(row)
    means, covariances = np.array(means), np.broadcast_to(covariances, (len(weights), WIDTH, WIDTH))
    inner, errors = covariances[:, seen][:, :, seen], (row - means)[:, seen]
    solved = np.linalg.solve(inner, errors[..., None])
    logs = np.log(weights) - ((errors * solved[..., 0]).sum(1) + np.linalg.slogdet(2 * np.pi * inner)[1]) / 2
    expected = np.exp(logs - logsumexp(logs)) @ (means + (covariances[:, :, seen] @ solved)[..., 0])
    return logsumexp(logs), expected[~seen]


def assert_agree(root, rows, plain, tolerance=1e-9, repeats=1):
    """A sampled density is unbiased, so repeats are averaged as densities."""
    many = NewRows(np.tile(rows, (repeats, 1)), np.tile(TIMES, repeats), KNOWN)
    logs, signals = predict_rows(root, NOISE, many, np.random.default_rng(0))
    logs = logsumexp(logs.reshape(repeats, -1), axis=0) - np.log(repeats)
    signals = signals.reshape(repeats, *rows.shape).mean(axis=0)
    for i, row in enumerate(rows):
        log, expected = plain(i, row)
        np.testing.assert_allclose(logs[i], log, atol=tolerance)
        np.testing.assert_allclose(signals[i, np.isnan(row)], expected, atol=2 * tolerance)


def test_nested_low_rank(gaps):
    root, rows = case("(GG+G)G+G", gaps)
    (left, right), (inner, middle) = root.parts, root.parts[0].parts
    covariance = gaussian_part(left, right.value) + gaussian_part(inner, middle.value @ right.value)
    assert_agree(root, rows, lambda _, row: mixture(row, [1], [np.zeros(WIDTH)], covariance + np.diag(NOISE)))


def test_a_walk_along_each_row(gaps):
    root, rows = case("GC'+G", gaps)
    steps, spans = root.parts
    elapsed = np.cumsum(spans.value**2)
    covariance = steps.variance.item() * np.minimum.outer(elapsed, elapsed) + np.diag(NOISE)
    assert_agree(root, rows, lambda _, row: mixture(row, [1], [np.zeros(WIDTH)], covariance))


def test_clusters_of_factors(gaps):
    root, rows = case("(MG+G)G+G", gaps, size=3)
    (left, right), (members, centres) = root.parts, root.parts[0].parts
    weights = (members.value.sum(axis=0) + 1) / (len(KNOWN) + 3)
    covariance = gaussian_part(left, right.value) + np.diag(NOISE)
    assert_agree(root, rows, lambda _, row: mixture(row, weights, centres.value @ right.value, covariance))


def test_bits_against_enumeration(gaps):
    root, rows = case("BG+G", gaps, size=7)
    rates = (root.parts[0].value.sum(axis=0) + 1) / (len(KNOWN) + 2)
    bits = np.array(list(itertools.product([0, 1], repeat=7)))
    weights, means = np.where(bits, rates, 1 - rates).prod(axis=1), bits @ root.parts[1].value
    assert_agree(root, rows, lambda _, row: mixture(row, weights, means, np.diag(NOISE)), 0.02, repeats=50)


@pytest.mark.parametrize("structure", ["(exp(G).*G)G+G", "(exp(GG+G).*G)G+G"])
def test_scale_mixtures_against_quadrature(gaps, structure):
    root, rows = case(structure, gaps)
    (scaled, right), (scales,) = root.parts, root.parts[0].parts
    covariance = scales.variance.item() * np.eye(2)
    if scales.parts:
        covariance += gaussian_part(scales.parts[0], scales.parts[1].value)
    points, masses = np.polynomial.hermite_e.hermegauss(30)
    logs = np.array(list(itertools.product(points, points))) @ np.linalg.cholesky(covariance).T
    covariances = right.value.T @ (np.exp(logs + scaled.log_variance)[..., None] * right.value) + np.diag(
        NOISE
    )
    weights, means = np.outer(masses, masses).ravel() / (2 * np.pi), np.zeros((900, WIDTH))
    assert_agree(root, rows, lambda _, row: mixture(row, weights, means, covariances), 0.03, repeats=30)


@pytest.mark.parametrize("structure", ["CG+G", "(CG+G)G+G", "C(GG+G)+G"])
def test_chains_against_the_joint_gaussian(gaps, structure):
    root, rows = case(structure, gaps)
    chain, basis, noise = root, np.eye(WIDTH), np.diag(NOISE)
    if not root.is_walk:
        chain, basis = root.parts[0], root.parts[1].value
        noise = noise + gaussian_part(chain, basis)
    spans, steps = chain.parts
    step = gaussian_part(steps, basis)
    if steps.parts:
        step = step + gaussian_part(steps.parts[0], steps.parts[1].value)

    def plain(i, row):
        elapsed = np.r_[KNOWN, TIMES[i]] + spans.value[0, 0] ** 2
        joint = np.kron(np.minimum.outer(elapsed, elapsed), step) + np.kron(np.eye(len(elapsed)), noise)
        gain = np.linalg.solve(joint[:-WIDTH, :-WIDTH], joint[:-WIDTH, -WIDTH:]).T
        return mixture(
            row, [1], [gain @ root.value.ravel()], joint[-WIDTH:, -WIDTH:] - gain @ joint[:-WIDTH, -WIDTH:]
        )

    assert_agree(root, rows, plain)


def test_held_out_rows_get_their_best_noise(gaps):
    root, rows = case("GG+G", gaps)
    rows = rows + np.random.default_rng(2).normal(0, 3, rows.shape)
    signal, noise = gaussian_part(root.parts[0], root.parts[1].value), np.diag(noise_of_new_rows(root))

    def total(factor):
        seen = [(row[~np.isnan(row)], np.ix_(~np.isnan(row), ~np.isnan(row))) for row in rows]
        return sum(multivariate_normal.logpdf(row, cov=(signal + factor * noise)[kept]) for row, kept in seen)

    best = max(map(total, np.geomspace(1, 100, 25)))
    found = held_out_densities(root, NewRows(rows, TIMES, KNOWN), None, np.random.default_rng(0)).sum()
    assert best > total(1) + 10
    assert found == pytest.approx(best, abs=0.25)
