"""Finding binary features of a matrix's rows, and how many there are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from udsr_dsl.matrices import draws
from udsr_dsl.matrices.model import TINY
from udsr_dsl.matrices.setting import Setting
from udsr_dsl.matrices.spectrum import spectrum_of
from udsr_dsl.numerics.random import new_stream

MOST_FEATURES = 30
_MOST_ROWS = 500  # take part in the search; the sweeps then settle the bits of the others
_SPARE_FEATURES = 3  # beyond the rank, as features may be nearly dependent
_HEATS = np.r_[np.geomspace(0.4, 0.05, 160), np.geomspace(0.05, 0.003, 40)]
_USUAL_RATE, _RATE_WEIGHT = 0.25, 20
_TRIALS = 8
_PATIENCE = 2
_ROUNDS = 12
_NO_STREAM = np.zeros(1, np.uint64)


@dataclass(frozen=True)
class _Fit:
    """`rows` is near `bits @ weights` plus a constant row. `bits` are probabilities."""

    bits: np.ndarray
    weights: np.ndarray
    noise: float
    merit: float


def find_features(rows: np.ndarray, round_: bool, setting: Setting) -> np.ndarray:
    """A column of bits for each feature. Unless `round_`, the noise is 1 and any direction may be signal.

    Annealing in the signal subspace gives a start. Mean-field EM refines it, and features are then added
    and removed while that improves the bound on the likelihood.
    """
    if len(rows) < 3:
        return np.eye(len(rows))
    some = rows[setting.rng.permutation(len(rows))[:_MOST_ROWS]] if len(rows) > _MOST_ROWS else rows
    centred, least_noise = some - some.mean(axis=0), setting.least_noise
    spectrum, most = spectrum_of(centred, least_noise), min(MOST_FEATURES, len(rows) // 3 + 1)
    rank, noise = spectrum.rank, spectrum.noise
    if not round_ and 2 * rows.shape[1] <= len(some):
        rank, noise = rows.shape[1], min(1.0, spectrum.noise)
    size = min(most, rank + 1 + min(rank, _SPARE_FEATURES))
    start = _annealed(spectrum.coordinates(min(most, rank + 1)), noise, size, setting)
    fit = _improved(centred, _refined(centred, start, least_noise), most, setting)
    bits = fit.bits.round()
    if some is not rows:
        bits = (
            np.c_[rows, np.ones(len(rows))] @ _regression(np.c_[some, np.ones(len(some))], bits) > 0.5
        ) * 1.0
    return _without_offset(rows, bits, fit.noise)


def _regression(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), inputs.T @ outputs)


def _annealed(points: np.ndarray, noise: float, size: int, setting: Setting) -> np.ndarray:
    """Gibbs sampling of the bits, under extra noise that is shaped like the points and slowly taken away.

    Noise of that shape lets weak directions count as much as strong ones while the features take form.
    """
    count, stream, spreads = len(points), new_stream(setting.rng), points.var(axis=0)
    bits, ones = 1.0 * (setting.rng.random((count, size)) < _USUAL_RATE), np.ones(count)
    for heat in _HEATS:
        if setting.hurried():
            break
        scaled, totals = points / np.sqrt(noise + heat * spreads), ones @ bits
        deviations = bits - totals / count
        weights = np.linalg.solve(deviations.T @ deviations + np.eye(size) / 2, deviations.T @ scaled)
        rates, gram = (totals + _RATE_WEIGHT * _USUAL_RATE) / (count + _RATE_WEIGHT), weights @ weights.T
        slopes = scaled @ weights.T - deviations @ gram
        draws.draw_bits(bits, slopes, gram, ones, np.log(rates / (1 - rates)), stream, False)
    return bits


def _split(scores: np.ndarray) -> np.ndarray:
    """Two-means on each column, whose mean is zero."""
    threshold = (scores**3).sum(axis=0) / (2 * (scores**2).sum(axis=0) + TINY)
    for _ in range(2):
        above = scores > threshold
        count, total = above.sum(axis=0), (scores * above).sum(axis=0)
        threshold = total * (1 / np.maximum(count, 1) - 1 / np.maximum(len(scores) - count, 1)) / 2
    return (scores > threshold).astype(float)


def _refined(centred: np.ndarray, start: np.ndarray, least_noise: float, rounds: int = _ROUNDS) -> _Fit:
    """The merit is the mean-field bound, less Akaike's penalty for the weights."""
    bits, (count, width) = start.copy(), centred.shape
    energy, least = np.vdot(centred, centred), max(least_noise, TINY)
    for round_ in range(rounds + 1):
        rates = (bits.sum(axis=0) + 0.5) / (count + 1)
        deviations = bits - bits.mean(axis=0)
        moments, cross = deviations.T @ deviations, deviations.T @ centred
        moments.flat[:: len(moments) + 1] += (bits * (1 - bits)).sum(axis=0) + 1e-6
        weights = np.linalg.inv(moments) @ cross
        error = energy - np.vdot(weights, cross)
        noise = max(error / centred.size, least)
        if round_ < rounds:
            gram = weights @ weights.T
            slopes, log_odds = centred @ weights.T - deviations @ gram, np.log(rates / (1 - rates))
            draws.draw_bits(bits, slopes, gram, np.full(count, 1 / noise), log_odds, _NO_STREAM, True)
    surprise = count * (entr(rates) + entr(1 - rates)).sum() - (entr(bits) + entr(1 - bits)).sum()
    penalty = len(rates) * (width + np.log(count))
    return _Fit(
        bits, weights, noise, -(centred.size * np.log(noise) + error / noise) / 2 - surprise - penalty
    )


def _improved(centred: np.ndarray, fit: _Fit, most: int, setting: Setting) -> _Fit:
    failures, least_noise = 0, setting.least_noise
    for _ in range(_TRIALS):
        if failures == _PATIENCE or setting.hurried():
            break
        size, trial = fit.bits.shape[1], fit
        if size < most:
            born = np.c_[fit.bits, _newborn(centred, fit, setting.rng)]
            trial = _refined(centred, born, least_noise)
        trial = _pruned(centred, trial, least_noise)
        failures = 0 if trial.merit > fit.merit + 1 else failures + 1
        fit = trial if trial.merit > fit.merit else fit
    return _refined(centred, fit.bits, least_noise)


def _newborn(centred: np.ndarray, fit: _Fit, rng: np.random.Generator) -> np.ndarray:
    """The rows that share the residual of one that fits badly."""
    residuals = centred - (fit.bits - fit.bits.mean(axis=0)) @ fit.weights
    badness = (residuals**2).sum(axis=1) ** 2 + TINY
    scores = residuals @ residuals[rng.choice(len(badness), 4, p=badness / badness.sum())].T
    for _ in range(4):
        scores = residuals @ (residuals.T @ (bits := _split(scores)))
    counts = bits.sum(axis=0)
    explained = (scores * bits).sum(axis=0) / (counts * (len(bits) - counts) + 1)
    return 0.1 + 0.8 * bits[:, explained.argmax()]


def _pruned(centred: np.ndarray, fit: _Fit, least_noise: float) -> _Fit:
    """Without the features that the others can best make up for, while that is no worse."""
    while fit.bits.shape[1] > 1:
        trials = (_refined(centred, bits, least_noise, _ROUNDS // 2) for bits in _one_fewer(fit))
        if (better := next((trial for trial in trials if trial.merit >= fit.merit), None)) is None:
            break
        fit = better
    return fit


def _one_fewer(fit: _Fit) -> Iterator[np.ndarray]:
    """A feature may go because others have nearly its bits, or because their weights add up to its own."""
    deviations, gram = fit.bits - fit.bits.mean(axis=0), fit.weights @ fit.weights.T
    moments, ridge = deviations.T @ deviations, 1e-6 * np.eye(len(gram))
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
    error, option = min(((_error(one, rows), i) for i, one in enumerate((bits, turned))))
    affordable = 4 * noise * (rows.shape[1] + np.log(len(rows)))
    return (bits, turned)[option] if error < _error(with_offset, rows) + affordable else with_offset


def _error(bits: np.ndarray, rows: np.ndarray) -> float:
    return float(((rows - bits @ _regression(bits, rows)) ** 2).sum())
