"""Decompositions drawn from their priors, by the definitions alone."""

import numpy as np

from udsr_dsl.language.matrix_forms import form_of
from udsr_dsl.language.syntax.matrix_notation import read_structure
from udsr_dsl.matrices.model import Node


def drawn(structure, shape, priors, rng, size=2, times=None):
    """A tree with `size` latent dimensions in every product. `times` places the rows."""
    return _drawn(form_of(read_structure(structure)), shape, (1, 1), priors, rng, size, times)


def _drawn(form, shape, shared, priors, rng, size, times):
    rows, columns = shape
    if form.kind.endswith("'") or (form.parts and form.parts[-1].kind.endswith("'")):
        return _drawn(form.transposed, shape[::-1], shared[::-1], priors, rng, size, None).transposed
    if form.kind == "M":
        return Node("M", np.eye(columns)[rng.choice(columns, rows, p=rng.dirichlet(np.ones(columns)))])
    if form.kind == "B":
        return Node("B", 1.0 * (rng.random(shape) < rng.random(columns)))
    if form.kind == "exp":
        scales = _drawn(form.parts[0], shape, (1, 1), priors, rng, size, times)
        level = rng.normal(0, np.sqrt(priors.level_variance), shared)
        return Node("exp", rng.normal(0, np.exp((level + scales.value) / 2)), level, (scales,))
    variance, mean, parts = 1 / rng.gamma(priors.shape, 1 / priors.rate, shared), np.zeros(shape), ()
    if form.parts and form.parts[0].kind == "C":
        gaps = 1.0 + np.arange(rows) % 3 if times is None else np.diff(times, prepend=times[0] - 5.0)
        steps = _drawn(form.parts[1], shape, (1, shared[1]), priors, rng, size, None)
        parts = (Node("C", np.sqrt(gaps)[:, None]), steps)
        mean = np.tril(np.ones((rows, rows))) * np.sqrt(gaps) @ steps.value
    elif form.parts:
        parts = (
            _drawn(form.parts[0], (rows, size), (1, size), priors, rng, size, times),
            _drawn(form.parts[1], (size, columns), (size, 1), priors, rng, size, None),
        )
        mean = parts[0].value @ parts[1].value
    return Node(form.kind, rng.normal(mean, np.sqrt(variance)), np.log(variance), parts)
