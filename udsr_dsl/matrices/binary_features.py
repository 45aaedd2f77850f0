"""B, rows of bits: their Gibbs draw, and finding the binary features that `G -> BG+G` starts from."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from udsr_dsl.matrices.gaussians import likelihood_of_left, set_entry
from udsr_dsl.matrices.model import TINY, FitContext, Node
from udsr_dsl.matrices.spectrum import spectrum_of
from udsr_dsl.numerics.jit import inlined, kernel
from udsr_dsl.numerics.random import new_stream, uniform

_MOST_FEATURES = 30  # a draw visits every pair of them
_MOST_ROWS = 500  # take part in the search; the sweeps then settle the bits of the others
_SPARE_FEATURES = 3  # beyond the rank, as features may be nearly dependent
_HEATS = np.r_[np.geomspace(0.4, 0.05, 160), np.geomspace(0.05, 0.003, 40)]  # more are surer, and slower
_USUAL_RATE, _RATE_WEIGHT = 0.25, 20  # a prior worth this many rows keeps rates off 0 and 1 while annealing
_TRIALS, _PATIENCE = 8, 2  # new features, and failures in a row; each costs several runs of EM
_ROUNDS = 12  # of EM; few, since Gibbs sweeps follow
_NEWBORN_STARTS = 4  # badly fitted rows to grow a feature from; more are surer, and slower
_SURE = 30.0  # log odds beyond which no exponential is worth computing
_RIDGE = 1e-6  # keeps repeated or empty features solvable
_NO_STREAM = np.zeros(1, np.uint64)


def draw(total: Node, rng: np.random.Generator, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left factor, which also stands for its mean. Each feature's rate has a uniform prior."""
    bits, (pulls, gram, weights) = total.parts[0].value.copy(), likelihood_of_left(total)
    counts = bits.sum(axis=0)
    on, off = rng.standard_gamma([1 + counts, 1 + len(bits) - counts])
    _draw_bits(bits, pulls - bits @ gram, gram, weights, np.log(on / off), stream, False)
    return bits, bits


@inlined
def _chance(log_odds: float) -> float:
    return 0.0 if log_odds < -_SURE else 1.0 if log_odds > _SURE else 1 / (1 + math.exp(-log_odds))


@kernel
def _draw_bits(
    values: np.ndarray,
    slopes: np.ndarray,
    gram: np.ndarray,
    weights: np.ndarray,
    log_odds: np.ndarray,
    stream: np.ndarray,
    soft: bool,
) -> None:
    """Each bit alone and then each pair, since one feature can often stand in for another.

    With `soft`, each bit only becomes its probability, which is a step of mean-field inference.
    """
    rows, size = values.shape
    for i in range(rows):
        for j in range(size):
            new = _chance(log_odds[j] + weights[i] * (slopes[i, j] + gram[j, j] * (values[i, j] - 0.5)))
            if not soft:
                new = 1.0 if uniform(stream) < new else 0.0
            if new != values[i, j]:
                set_entry(values, slopes, gram, i, j, new)
        for j in range(0 if soft else size):
            for k in range(j):
                one, two = 1 - 2 * values[i, j], 1 - 2 * values[i, k]
                cost = (gram[j, j] + gram[k, k]) / 2 + one * two * gram[j, k]
                odds = one * log_odds[j] + two * log_odds[k]
                odds += weights[i] * (one * slopes[i, j] + two * slopes[i, k] - cost)
                # The bound spares most exponentials: a chance is less than 1 / (2 + odds²) for odds below 0.
                luck = uniform(stream)
                if (luck * (2 + odds * odds) < 1 or odds > 0) and luck < _chance(odds):
                    set_entry(values, slopes, gram, i, j, 1 - values[i, j])
                    set_entry(values, slopes, gram, i, k, 1 - values[i, k])


class _MeanField(NamedTuple):
    """`rows` is near `bits @ weights` plus a constant row. `bits` are probabilities."""

    bits: np.ndarray
    weights: np.ndarray
    noise: float
    merit: float


def find(rows: np.ndarray, round_: bool, context: FitContext) -> np.ndarray:
    """A column of bits for each feature. Unless `round_`, the noise is 1 and any direction may be signal.

    Annealing in the signal subspace gives a start. Mean-field EM refines it, and features are then added
    and removed while that improves the bound on the likelihood.
    """
    if len(rows) < 3:
        return np.eye(len(rows))
    some = rows[context.rng.permutation(len(rows))[:_MOST_ROWS]] if len(rows) > _MOST_ROWS else rows
    centred, least_noise = some - some.mean(axis=0), context.least_noise
    spectrum, most = spectrum_of(centred, least_noise), min(_MOST_FEATURES, len(rows) // 3 + 1)
    rank, noise = spectrum.rank, spectrum.noise
    if not round_ and 2 * rows.shape[1] <= len(some):
        rank, noise = rows.shape[1], min(1.0, spectrum.noise)
    size = min(most, rank + 1 + min(rank, _SPARE_FEATURES))
    start = _annealed(spectrum.coordinates(min(most, rank + 1)), noise, size, context)
    fit = _improved(centred, _refined(centred, start, least_noise), most, context)
    bits = fit.bits.round()
    if some is not rows:
        weights = _regression(np.c_[some, np.ones(len(some))], bits)
        bits = 1.0 * (np.c_[rows, np.ones(len(rows))] @ weights > 0.5)
    return _without_offset(rows, bits, fit.noise)


def _regression(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), inputs.T @ outputs)


def _annealed(points: np.ndarray, noise: float, size: int, context: FitContext) -> np.ndarray:
    """Gibbs sampling of the bits, under extra noise that is shaped like the points and slowly taken away.

    Noise of that shape lets weak directions count as much as strong ones while the features take form.
    """
    count, stream, spreads = len(points), new_stream(context.rng), points.var(axis=0)
    bits, ones = 1.0 * (context.rng.random((count, size)) < _USUAL_RATE), np.ones(count)
    for heat in _HEATS:
        if context.hurried():
            break
        scaled, totals = points / np.sqrt(noise + heat * spreads), ones @ bits
        deviations = bits - totals / count
        weights = np.linalg.solve(deviations.T @ deviations + np.eye(size) / 2, deviations.T @ scaled)
        rates, gram = (totals + _RATE_WEIGHT * _USUAL_RATE) / (count + _RATE_WEIGHT), weights @ weights.T
        slopes = scaled @ weights.T - deviations @ gram
        _draw_bits(bits, slopes, gram, ones, np.log(rates / (1 - rates)), stream, False)
    return bits


def _split(scores: np.ndarray) -> np.ndarray:
    """Two-means on each column, whose mean is zero."""
    threshold = (scores**3).sum(axis=0) / (2 * (scores**2).sum(axis=0) + TINY)
    for _ in range(2):
        above = scores > threshold
        count, total = above.sum(axis=0), (scores * above).sum(axis=0)
        threshold = total * (1 / np.maximum(count, 1) - 1 / np.maximum(len(scores) - count, 1)) / 2
    return (scores > threshold).astype(float)


def _refined(centred: np.ndarray, start: np.ndarray, least_noise: float, rounds: int = _ROUNDS) -> _MeanField:
    """The merit is the mean-field bound, less Akaike's penalty for the weights."""
    bits, (count, width) = start.copy(), centred.shape
    energy, least = np.vdot(centred, centred), max(least_noise, TINY)
    for round_ in range(rounds + 1):
        rates = (bits.sum(axis=0) + 0.5) / (count + 1)
        deviations = bits - bits.mean(axis=0)
        moments, cross = deviations.T @ deviations, deviations.T @ centred
        moments.flat[:: len(moments) + 1] += (bits * (1 - bits)).sum(axis=0) + _RIDGE
        weights = np.linalg.inv(moments) @ cross
        error = energy - np.vdot(weights, cross)
        noise = max(error / centred.size, least)
        if round_ < rounds:
            gram = weights @ weights.T
            slopes, log_odds = centred @ weights.T - deviations @ gram, np.log(rates / (1 - rates))
            _draw_bits(bits, slopes, gram, np.full(count, 1 / noise), log_odds, _NO_STREAM, True)
    surprise = count * (entr(rates) + entr(1 - rates)).sum() - (entr(bits) + entr(1 - bits)).sum()
    penalty = len(rates) * (width + np.log(count))
    merit = -(centred.size * np.log(noise) + error / noise) / 2 - surprise - penalty
    return _MeanField(bits, weights, noise, merit)


def _improved(centred: np.ndarray, fit: _MeanField, most: int, context: FitContext) -> _MeanField:
    failures, least_noise = 0, context.least_noise
    for _ in range(_TRIALS):
        if failures == _PATIENCE or context.hurried():
            break
        size, trial = fit.bits.shape[1], fit
        if size < most:
            born = np.c_[fit.bits, _newborn(centred, fit, context.rng)]
            trial = _refined(centred, born, least_noise)
        trial = _pruned(centred, trial, least_noise)
        failures = 0 if trial.merit > fit.merit + 1 else failures + 1
        fit = trial if trial.merit > fit.merit else fit
    return _refined(centred, fit.bits, least_noise)


def _newborn(centred: np.ndarray, fit: _MeanField, rng: np.random.Generator) -> np.ndarray:
    """The rows that share the residual of one that fits badly."""
    residuals = centred - (fit.bits - fit.bits.mean(axis=0)) @ fit.weights
    badness = (residuals**2).sum(axis=1) ** 2 + TINY
    scores = residuals @ residuals[rng.choice(len(badness), _NEWBORN_STARTS, p=badness / badness.sum())].T
    for _ in range(4):
        scores = residuals @ (residuals.T @ (bits := _split(scores)))
    counts = bits.sum(axis=0)
    explained = (scores * bits).sum(axis=0) / (counts * (len(bits) - counts) + 1)
    return 0.1 + 0.8 * bits[:, explained.argmax()]


def _pruned(centred: np.ndarray, fit: _MeanField, least_noise: float) -> _MeanField:
    """Without the features that the others can best make up for, while that is no worse."""
    while fit.bits.shape[1] > 1:
        trials = (_refined(centred, bits, least_noise, _ROUNDS // 2) for bits in _one_fewer(fit))
        if (better := next((trial for trial in trials if trial.merit >= fit.merit), None)) is None:
            break
        fit = better
    return fit


def _one_fewer(fit: _MeanField) -> Iterator[np.ndarray]:
    """A feature may go because others have nearly its bits, or because their weights add up to its own."""
    deviations, gram = fit.bits - fit.bits.mean(axis=0), fit.weights @ fit.weights.T
    moments, ridge = deviations.T @ deviations, _RIDGE * np.eye(len(gram))
    yield np.delete(fit.bits, (gram.diagonal() / np.linalg.inv(moments + ridge).diagonal()).argmin(), axis=1)
    inverse = np.linalg.inv(gram + ridge)
    for spare in np.argsort(moments.diagonal() / inverse.diagonal())[:2]:
        shares = np.round(-inverse[spare] / inverse[spare, spare])
        if np.count_nonzero(shares) > 1:
            merged = np.delete(fit.bits + np.outer(fit.bits[:, spare], shares), spare, axis=1)
            yield np.clip(merged - np.quantile(merged, 0.05, axis=0).round(), 0, 1)


def _without_offset(rows: np.ndarray, bits: np.ndarray, noise: float) -> np.ndarray:
    """Turns features over so that no constant row is needed, or else adds one that is always on."""
    bits = np.abs(bits - (bits.mean(axis=0) > 0.5))
    with_offset = np.c_[bits, np.ones(len(bits))]
    weights = _regression(with_offset, rows)
    turned = np.abs(bits - (_regression(weights[:-1].T, -weights[-1]) > 0.5))
    options = (with_offset, bits, turned)
    errors = [((rows - one @ _regression(one, rows)) ** 2).sum() for one in options]
    errors[0] += 4 * noise * (rows.shape[1] + np.log(len(rows)))  # the price of one more feature
    return options[np.argmin(errors)]
