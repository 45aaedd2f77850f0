"""The compiled arithmetic of forms, and every rewriting of one, against plain NumPy."""

import numpy as np
import pytest

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.holes import spelled
from udsr_dsl.formulas.components.powers import form as f, reshaping, shapes
from udsr_dsl.formulas.components.powers.descent import EVERYTHING, UNROUNDED
from udsr_dsl.formulas.components.powers.draws import drawn_forms
from udsr_dsl.formulas.components.powers.fitter import Batch, Fitter
from udsr_dsl.formulas.components.powers.growth import Grower
from udsr_dsl.formulas.components.powers.pieces import Pieces
from udsr_dsl.formulas.components.powers.reading import form_of
from udsr_dsl.formulas.components.powers.series import summed
from udsr_dsl.formulas.components.powers.spelling import Speller
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.spec import bind, read_spec

ROWS = 150  # more than one tile, and not a whole number of vectors
FUNCTIONS = {f.SUM: np.positive, f.EXP: np.exp, f.LOG: np.log, f.SIN: np.sin, f.COS: np.cos, f.TANH: np.tanh}
LOOSE = np.array([True, True, False])


def setting(library="+ - * / square sqrt exp log sin cos tanh 1 CONST"):
    """Without `prepare`, whose kernel every test process would compile while it collects this file."""
    rng = np.random.default_rng(0)
    columns = {
        "a": rng.uniform(1, 3, ROWS),
        "b": rng.uniform(1e-9, 4e-9, ROWS),
        "s": rng.uniform(-20, 20, ROWS),
    }
    text = f"library {{ {library} }}; constraints {{ length 1..200 }}; data {{ target y; input a, b, s }}"
    space, data = Space(bind(read_spec(text), None)), Dataset(columns, rng.normal(5e3, 1e3, ROWS))
    return space, data, Variables(space, data, np.ones(ROWS))


SPACE, DATA, VARIABLES = setting()
SCALED = VARIABLES.signs * np.exp(VARIABLES.logs)


def normalised(form):
    return reshaping.normalised(form, VARIABLES.are_signed)


def plain(node):
    if node.kind == f.TERM:
        law = np.prod([x**power for x, power in zip(SCALED, node.powers, strict=True)], axis=0)
        return node.number * law * np.prod([plain(part) for part in node.children], axis=0)
    return FUNCTIONS[node.kind](sum(map(plain, node.children))) ** node.number


def random_forms(seed, count=40):
    rng = np.random.default_rng(seed)

    def term(depth):
        powers = [*rng.choice([0, 0, 1, -1, 2, 0.5, -1.5, 0.37], 2), rng.choice([0, 0, 0, 1, 2])]
        factors = [factor(depth - 1) for _ in range(rng.integers(2) if depth else 0)]
        return f.term(float(rng.normal(0.6, 0.6)), tuple(map(float, powers)), *factors)

    def factor(depth):
        kind = rng.choice([f.SUM, *FUNCTIONS])
        exponent = 1 if kind == f.EXP else rng.choice([1, -1, 2, -3, 0.5, -0.5, 1.3])
        return f.factor(int(kind), float(exponent), *(term(depth) for _ in range(rng.integers(1, 3))))

    while count:
        form = f.factor(f.SUM, 1.0, *(term(2) for _ in range(rng.integers(1, 3))))
        with np.errstate(all="ignore"):
            if all(np.all(np.abs(plain(node)) < 1e3) for _, node in f.places(form)):
                count -= 1
                yield form


def fitter_for(target):
    sample = VARIABLES.sample(np.arange(ROWS), VARIABLES.target, np.ones(ROWS))
    sample[0, :ROWS] = target
    return Fitter(sample, ROWS, 1e-22)


def test_the_kernel_gives_the_loss_that_numpy_does():
    forms = list(random_forms(0))
    batch = Batch(forms, 3)
    fitter_for(VARIABLES.target).fit(batch, LOOSE, [(UNROUNDED, 0, 0)])
    np.testing.assert_allclose(
        batch.losses, [np.mean((plain(x) - VARIABLES.target) ** 2) for x in forms], 1e-9
    )


def test_a_few_steps_lead_from_near_any_form_back_to_it():
    """Only exact derivatives converge this fast."""
    rng, losses = np.random.default_rng(1), []
    for form in filter(None, map(normalised, random_forms(1))):
        batch = Batch([form], 3)
        terms = batch.tables[:, f.KIND] == f.TERM
        batch.tables[terms, f.NUMBER] *= rng.normal(1, 1e-4, terms.sum())
        fitter_for(plain(form)).fit(batch, LOOSE, [(EVERYTHING, 6, 1e-12)])
        losses.append(batch.losses[0] / np.mean(plain(form) ** 2))
    assert np.mean(np.array(losses) < 1e-18) > 0.85


def test_the_gain_of_a_piece_is_what_least_squares_says():
    rng = np.random.default_rng(2)
    fitter, pieces = fitter_for(target := rng.normal(size=ROWS)), np.zeros((3, 160))
    pieces[:, :ROWS] = rng.normal(size=(3, ROWS))
    form = f.factor(f.SUM, 1.0, f.term(2.0, (1.0, -1.0, 0.0)))
    fitter.linearise(form, LOOSE)
    gains, multiples = fitter.gains(0, pieces)
    design = np.transpose(plain(form) * np.array([np.ones(ROWS), *VARIABLES.logs[:2]]))
    for piece, gain, multiple in zip(pieces[:, :ROWS], gains, multiples, strict=True):
        solution, after, *_ = np.linalg.lstsq(np.column_stack([design, piece]), target)
        assert gain == pytest.approx((np.linalg.lstsq(design, target)[1] - after)[0] / ROWS, rel=1e-5)
        assert multiple == pytest.approx(solution[-1], rel=1e-5)


def test_each_piece_has_the_values_listed_for_it():
    fitter, rng = fitter_for(VARIABLES.target), np.random.default_rng(0)
    pieces = Pieces(VARIABLES, fitter.sample, FUNCTIONS, rng)
    drawn = [found for _, found, raised in Grower(fitter, pieces, FUNCTIONS, rng).offers if not raised]
    assert len(drawn) == len(shapes.PIECES)
    for found in (*drawn, pieces.familiar(random_forms(3, 3))):
        for i in range(0, len(found.values), 7):
            np.testing.assert_allclose(plain(found.build(i)), found.values[i, :ROWS], 1e-6, 1e-3)


def test_normalising_keeps_the_function():
    for form in random_forms(4, 100):
        np.testing.assert_allclose(plain(normalised(form)), plain(form), 1e-9, 1e-12)


@pytest.mark.parametrize("powers", ["square sqrt", "^", "cube cbrt sqrt ^"])
def test_a_spelled_form_is_the_same_function_in_legal_tokens(powers):
    space, data, variables = setting(f"+ - * / {powers} exp log sin cos tanh 1 CONST")
    for form in map(normalised, random_forms(5)):
        formula = Formula(*Speller(space.names, variables).spell(form))
        tokens, _ = spelled(space, 0, formula.expr, formula.values)
        assert space.admits(Population.of([tokens], len(tokens)))[0]
        np.testing.assert_allclose(formula.predict(data) / variables.scale, plain(form), 1e-8, 1e-10)


def test_reading_undoes_spelling():
    for form in map(normalised, random_forms(6)):
        again = form_of(Formula(*Speller(SPACE.names, VARIABLES).spell(form)), VARIABLES)
        np.testing.assert_allclose(plain(again), plain(form), 1e-7, 1e-9)


def test_the_centre_of_a_square_is_spelled_as_a_number_of_its_own():
    one, slope = f.term(1.0, (0.0,) * 3), f.term(-np.exp(VARIABLES.centres[0]) / 2.5, (1.0, 0.0, 0.0))
    form = f.factor(f.SUM, 1.0, f.term(1.0, one.powers, f.factor(f.SUM, 2.0, one, slope)))
    _, numbers = Speller(SPACE.names, VARIABLES).spell(form)
    assert sorted(numbers.values()) == pytest.approx([2.5, VARIABLES.scale / 2.5**2])


def with_wild_numbers(node, rng):
    """A fit that runs off along a valley ends with such."""
    number = node.number
    if node.kind == f.TERM and rng.random() < 0.4:
        number = float(rng.choice([-1, 1]) * 10.0 ** rng.choice([-320, -200, -30, 5, 30, 200, 308]))
    powers = tuple(x / 100 if x % 0.5 else x for x in node.powers)
    children = tuple(with_wild_numbers(child, rng) for child in node.children)
    return node._replace(number=number, powers=powers, children=children)


def test_no_number_is_so_wild_that_a_step_fails():
    rng, fitter, kinds = np.random.default_rng(0), fitter_for(VARIABLES.target), set(FUNCTIONS)
    grower = Grower(fitter, Pieces(VARIABLES, fitter.sample, kinds, rng), kinds, rng)
    forms, kept = [with_wild_numbers(form, rng) for form in random_forms(5, 60)], 0
    with np.errstate(all="ignore"):
        for form in filter(None, map(normalised, forms)):
            steps = [
                *reshaping.smaller(form),
                *reshaping.swapped(form, kinds),
                *reshaping.hoisted(form),
                *summed(form, kinds, set(), rng),
                *grower.larger(form, [form], LOOSE, 6, 2.0),
                *grower.instead(form, 6),
                *grower.scanned(form, set()),
            ]
            drawn_forms(form, grower, VARIABLES, kinds, rng)
            for one in filter(None, map(normalised, steps)):
                assert all(np.isfinite(node.number) for _, node in f.places(one))
                kept += np.isfinite(f.complexity(one, tuple(VARIABLES.centres), 0.1))
    assert kept > 10 * len(forms)
