"""Exported code, run or compiled, gives what `predict` gives."""

import ctypes
import inspect
import shutil
import subprocess

import numpy as np
import pytest
import sympy
import torch

NAMES = """
    E I S N lambda_ gamma θ theta np torch math sp double pow y0 j1 NAN M_PI _x __x group groups row GROUPS
    predict expression int fabs strcmp str linux 温度 é x_1 x1 _cbrt
"""
TEXTS = [
    'a "quoted" \'name\' """',
    "back\\slash\\",
    "*/ int injected; /*",
    "what??/",
    "two\nlines\r\u2028 and\ttab",
    "<script>alert(1)</script>",
    '"""; raise SystemExit #',
    "{0} %s $x$ \\N{",
    "µ°温\u202e1",
]
CORNERS = [
    "2.5",
    "/ 1 2",
    "* x / 1 3",
    "^ x -3",
    "^ x 0.5",
    "^ -3 x",
    "cbrt -8",
    "cbrt x",
    "neg neg x",
    "- x -3",
]
UNDEFINED = ["+ x ^ -3 0.5", "+ x atan / 1 0", "* x exp * 10 100", "+ x ^ 10 400", "log 0", "* x inv - 1 1"]


def imported(model, to):
    exec(compile(model.export(to).encode(), to, "exec"), module := {})
    return module


def by_numpy(models, arguments, _):
    return [
        imported(model, "numpy")["predict"](*given) for model, given in zip(models, arguments, strict=True)
    ]


def by_torch(models, arguments, _):
    values = [
        imported(model, "torch")["predict"](*given) for model, given in zip(models, arguments, strict=True)
    ]
    assert {value.dtype for value in values} == {torch.float64}
    return [value.numpy() for value in values]


def by_c(models, arguments, folder):
    if not (compiler := shutil.which("gcc") or shutil.which("cc")):
        pytest.skip("no C compiler is on the path")
    with (folder / "all.c").open("w", encoding="utf-8") as file:
        for i, model in enumerate(models):
            names = f"#define predict predict{i}\n#define groups groups{i}\n"
            file.write(f"{names}{model.export('c')}#undef predict\n#undef groups\n")
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-std=c99", "-D_DEFAULT_SOURCE", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "all.c", "-o", "all.so", "-lm"], cwd=folder, check=True)
    library, values = ctypes.CDLL(str(folder / "all.so")), []
    for i, given in enumerate(arguments):
        function = library[f"predict{i}"]
        function.restype = ctypes.c_double
        rows = [
            [x.encode() if isinstance(x, str) else ctypes.c_double(x) for x in row]
            for row in zip(*given, strict=True)
        ]
        values.append([function(*row) for row in rows or [[]]])
    return values


RUNNERS = pytest.mark.parametrize("run", [by_numpy, by_torch, by_c])


def assert_same(run, models, table, folder):
    headers = [
        [model._recipe.headers[x] for x in model._recipe.inputs]
        + [model._recipe.group_header] * bool(model.constants)
        for model in models
    ]
    values = run(models, [[table[header] for header in used] for used in headers], folder)
    for model, value in zip(models, values, strict=True):
        expected = model.predict(table)
        np.testing.assert_allclose(
            np.broadcast_to(value, expected.shape), expected, 1e-12, err_msg=str(model)
        )


@RUNNERS
def test_random_formulas_and_corner_cases(run, random_models, model_of, columns, tmp_path):
    assert_same(run, [*random_models, *map(model_of, CORNERS + UNDEFINED)], columns, tmp_path)


def test_sympy_builds_the_expression_and_it_gives_the_predictions(random_models, model_of, columns):
    compared = 0
    for model in [*random_models[:80], *map(model_of, CORNERS)]:
        expected = model.predict(columns)
        if np.isfinite(expected).any():
            expression, row = imported(model, "sympy")["expression"], np.isfinite(expected).argmax()
            point = {sympy.Symbol(name): sympy.Float(column[row], 30) for name, column in columns.items()}
            assert complex(expression.xreplace(point)) == pytest.approx(expected[row], 1e-12, 0), str(model)
            compared += 1
    assert compared > 60
    for model in map(model_of, CORNERS):
        assert imported(model, "sympy")["expression"] == model.expression


@pytest.fixture(scope="module")
def awkward(model_of):
    """Every name is an input, every text a header and a label, and no two inputs can be swapped unseen."""
    names, rng = NAMES.split(), np.random.default_rng(0)
    headers = {name: f"{i} {TEXTS[i % len(TEXTS)]}" for i, name in enumerate(names)}
    terms = [f"* {i + 1.5} abs cbrt {name}" for i, name in enumerate(names)]
    groups = {
        name: dict(zip(TEXTS, rng.uniform(1, 2, len(TEXTS)), strict=True)) for name in ("char", "class_")
    }
    tree = "+ " * len(terms) + " ".join(terms) + " ^ char * pi class_"
    model = model_of(tree, headers, groups, TEXTS[2], {"E": "kg*m/s^2"}, ("y", TEXTS[0]))
    return model, {header: rng.uniform(-2, 2, len(TEXTS)) for header in headers.values()} | {TEXTS[2]: TEXTS}


@RUNNERS
def test_any_name_works_and_any_text_stays_text(run, awkward, tmp_path):
    assert_same(run, [awkward[0]], awkward[1], tmp_path)


def test_sympy_keeps_every_name_a_plain_symbol(awkward):
    model, table = awkward
    module = imported(model, "sympy")
    assert {symbol.name for symbol in module["expression"].free_symbols} == {*NAMES.split(), "char", "class_"}
    point = {sympy.Symbol(name): table[header][3] for name, header in model._recipe.headers.items()}
    value = module["expression"].xreplace(point | module["GROUPS"][TEXTS[3]])
    assert float(value) == pytest.approx(model.predict(table)[3], 1e-12)


@pytest.mark.parametrize("to", ["numpy", "torch"])
def test_the_docstring_gives_each_header_and_unit(to, awkward):
    words = inspect.getdoc(imported(awkward[0], to)["predict"])
    assert all(repr(header) in words for header in awkward[1])
    assert f"E: the column {'0 ' + TEXTS[0]!r}, in kg*m/s^2" in words


@pytest.fixture(scope="module")
def numbered(model_of):
    return model_of(
        "* A x", groups={"A": {"1": 2.0, "2.0": 3.0, "1.1": 5.0, "1.10": 7.0}}, group_header="run"
    )


@pytest.mark.parametrize("to", ["numpy", "torch"])
def test_labels_may_be_numbers_and_an_unknown_one_is_an_error(to, numbered):
    predict = imported(numbered, to)["predict"]
    assert predict(1, np.array([1.0, 2.0])).tolist() == predict(1, torch.tensor([1, 2])).tolist() == [2, 3]
    assert predict([1, 2], "1.10").tolist() == [7, 14]
    with pytest.raises(ValueError, match="the group 'new' was not in the fit"):
        predict(1, ["1", "new"])


def test_an_unknown_label_is_nan_in_c(numbered, tmp_path):
    (values,) = by_c([numbered], [[[1, 1, 1], ["1.10", "new", ""]]], tmp_path)
    np.testing.assert_array_equal(values, [7, np.nan, np.nan])


def test_python_exports_work_in_float64_whatever_they_are_given(model_of):
    model, single = model_of("+ ^ x -1 / z 3"), np.float32([0.1])
    expected = model.predict({"x": [2], "z": single})
    assert imported(model, "numpy")["predict"]([2], single) == expected
    assert imported(model, "torch")["predict"](torch.tensor([2]), torch.tensor(single)).numpy() == expected


def test_torch_differentiates_it(model_of):
    x = torch.tensor([-8.0, 1.0], requires_grad=True)
    imported(model_of("* 3 cbrt x"), "torch")["predict"](x).sum().backward()
    assert x.grad.tolist() == pytest.approx([0.25, 1])


def test_a_row_with_a_missing_input_or_label_has_no_prediction(model_of):
    model = model_of("* A ^ x z", groups={"A": {"a": 2.0}}, group_header="run")
    table = {"x": [3, np.nan, 1, 3], "z": [1, 0, np.nan, 1], "run": ["a", "a", "a", None]}
    np.testing.assert_array_equal(model.predict(table), [6, np.nan, np.nan, np.nan])
