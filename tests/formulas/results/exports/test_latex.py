"""LaTeX reads as a paper's would, and is still the formula."""

import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from plain_trees import UNARY, Tree

from udsr_dsl.formulas.results.exports.latex import stacked
from udsr_dsl.formulas.results.exports.typesetting import Typesetter
from udsr_dsl.formulas.results.result import Constant, Snapped
from udsr_dsl.runs.report.mathml import mathml

FUNCTIONS = {rf"\{name}": UNARY[name] for name in ("exp", "sin", "cos", "tan", "tanh")} | {
    r"\ln": np.log,
    r"\arcsin": np.arcsin,
    r"\arccos": np.arccos,
    r"\arctan": np.arctan,
}
TOKEN = re.compile(r"\\mathrm\{e\}|\\sqrt\[3\]|\\(?:left|right)\||\\[a-z]+|[\d.]+|\S")
LAYOUT = re.compile(r"\\(?:begin|end)\{aligned\}|\\\\|\\,|&|\{\}|\\(?:left|right)(?=[()])")
CLOSERS = {"(": ")", "{": "}", r"\left|": r"\right|"}


def formula(model, **options):
    lines = model.export("latex", **options).splitlines()
    return " ".join(line for line in lines if not line.startswith("%"))


class Reader:
    """Evaluates LaTeX by the usual conventions, and refuses what a person could read in two ways."""

    def __init__(self, text, columns):
        self.tokens = [*TOKEN.findall(LAYOUT.sub(" ", text).partition("=")[2]), "end"]
        self.leaves = {r"\pi": np.pi, r"\mathrm{e}": np.e, **columns}

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens[0] in wanted else None

    def sum(self):
        total = -self.product() if self.take("-") else self.product()
        while sign := self.take("+", "-"):
            total = total + self.product() if sign == "+" else total - self.product()
        return total

    def product(self):
        total, ends = self.power(), ("+", "-", "end", *CLOSERS.values())
        while self.tokens[0] not in ends:
            if self.take("/"):
                total = total / self.power()
                assert self.tokens[0] in ends
            else:
                assert self.take(r"\cdot", r"\times") or not self.tokens[0][0].isdigit()
                total = total * self.power()
        return total

    def power(self):
        if self.take(r"\mathrm{e}"):
            return np.exp(self.atom() if self.take("^") else 1.0)
        base = self.atom()
        return np.power(base, self.atom()) if self.take("^") else base

    def atom(self):
        token = self.tokens.pop(0)
        if token in CLOSERS:
            inner = self.sum()
            assert self.take(CLOSERS[token])
            return abs(inner) if token == r"\left|" else inner
        if token in FUNCTIONS:
            exponent = self.atom() if self.take("^") else 1
            value = FUNCTIONS[token](self.atom()) ** exponent
            assert self.tokens[0] != "^"
            return value
        if token == r"\frac":
            return self.atom() / self.atom()
        if token.startswith(r"\sqrt"):
            return (np.sqrt if token == r"\sqrt" else np.cbrt)(self.atom())
        return self.leaves[token] if token in self.leaves else np.float64(token)


def test_with_every_digit_it_gives_the_predictions(random_models, columns):
    for model in random_models:
        reader, expected = Reader(text := formula(model, digits=17), columns), model.predict(columns)
        with np.errstate(all="ignore"):
            value, finite = np.broadcast_to(reader.sum(), expected.shape), np.isfinite(expected)
        assert reader.tokens == ["end"]
        np.testing.assert_allclose(value[finite], expected[finite], 1e-12, err_msg=text)


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("+ - / * E I N S * lambda_ gamma", r"\frac{E I}{N} - S + \lambda \gamma"),
        ("/ / * q v * 2 pi r", r"\frac{q v}{2 \pi r}"),
        ("+ x * -3 z", "x - 3 z"),
        ("- x - z 1", "x - (z - 1)"),
        ("* * x 2 3", r"2 \cdot 3 x"),
        ("* 2 / 1 x", r"2 \cdot \frac{1}{x}"),
        ("* 6.6743e-11 M", r"6.6743 \times 10^{-11}\,M"),
        ("^ x / 3 2", "x^{3/2}"),
        ("^ -2 x", "(-2)^{x}"),
        ("square / x 1e9", r"\left(\frac{x}{10^{9}}\right)^{2}"),
        ("square sin * omega t", r"\sin^{2}(\omega t)"),
        ("inv sin x", r"\frac{1}{\sin(x)}"),
        ("exp neg / t tau", r"\mathrm{e}^{-t/\tau}"),
        ("* e_ exp x", r"e \exp(x)"),
        ("cbrt log abs x", r"\sqrt[3]{\ln(\left|x\right|)}"),
        ("* * x1 θ_0 * k_B T_max", r"x_{1} \theta_{0} k_{B} T_{\mathrm{max}}"),
        ("* wind_speed ΔT", r"\mathrm{wind\_speed}\,\Delta T"),
        ("+ + x1 x_1 + θ theta", r"x_{1} + \mathrm{x\_1} + \theta + \mathrm{theta}"),
        ("* pi pi_", r"3.1416 \pi"),
    ],
)
def test_it_looks_as_it_would_in_a_paper(model_of, tokens, text):
    assert formula(model_of(tokens)) == f"y = {text}"


def test_a_page_has_the_same_layout_and_may_break_between_terms_or_wide_factors(model_of):
    def pieces(tokens):
        parts = mathml(Typesetter(model_of(tokens)._signature).equation()).split("<wbr>")
        return [" ".join(ElementTree.fromstring(part).itertext()).replace("\u2062 ", "") for part in parts]

    assert pieces("- * 2e-9 θ_0 square sin + x 1") == ["y =", "2 × 10 − 9 θ 0", "− sin 2 ( x + 1 )"]
    assert pieces("neg * pressure * temperature volume") == ["y =", "− pressure", "⋅ temperature", "⋅ volume"]


def test_only_long_numbers_are_rounded_and_a_comment_says_so(model_of):
    model = model_of("+ * 0.12345678901234 x 8.314462618")
    assert formula(model) == "y = 0.12346 x + 8.314462618"
    assert formula(model, digits=2) == "y = 0.12 x + 8.3"
    assert "rounded to 5 significant digits" in model.export("latex")
    assert "rounded" not in model.export("latex", digits=17)


def test_a_long_sum_is_broken_into_lines(model_of, columns):
    model = model_of("+ " * 11 + " ".join(f"* {i}.2345 ^ z {i}" for i in range(12)))
    assert formula(model).count(r"\\") == 2
    np.testing.assert_allclose(Reader(formula(model), columns).sum(), model.predict(columns), 1e-12)
    assert "\n" not in model._repr_latex_()


@pytest.fixture(scope="module")
def labelled(model_of):
    labels = {r"\input{x}": 1.0, "50% & $5 #1_a^^M~": -2.0, "two\nlines": 3e9, "[α] <b>": 4.0}
    return model_of("* A x", {"x": "x\n\\input{x}"}, {"A": labels}, "}run{")


def test_labels_and_headers_stay_text(labelled):
    text = formula(labelled)
    assert r"\text{\textbackslash{}input\{x\}} & 1" in text
    assert r"\text{50\% \& \$5 \#1\_a\textasciicircum{}\textasciicircum{}M\textasciitilde{}} & -2" in text
    assert r"\input" not in text
    assert labelled._repr_latex_() == r"$\displaystyle y = A x$"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the path")
def test_pdflatex_takes_it(random_models, labelled, model_of, tmp_path):
    units = ["W/(m^2*K)", "m**-1 s^(1/2)", "degC", "°C", "%", "µm", "uM", "kΩ", "Å", "a_b#^", None]
    errors = [0.01, 1e-20, 2e9, None]
    constants = [
        Constant(f"θ_{i}", (-7.3) ** i, errors[i % 4], unit, "unidentifiable" * (i % 4 == 3), None)
        for i, unit in enumerate(units)
    ]
    special = model_of(Tree("min", (Tree("j0", (x := Tree("x"),)), Tree("log10", (Tree("gamma", (x,)),)))))
    snapped = tuple(Snapped("factor", part, 1 / 3, 0.34, 0.01) for part in ("x**2/3", "log(x, 10)"))
    measured = replace(special, constants=tuple(constants), snapped=snapped)
    assert r"\min(J_{0}(x), \log_{10}(\Gamma(x)))" in formula(measured)
    assert r"\text{factor of }\text{log(x, 10)} & 0.3333 & 0.340 \pm 0.010" in formula(measured)
    models = [measured, labelled, model_of("+ " * 39 + "* α_1 _é " * 40), *random_models[:60]]
    texts = [model.export("latex") for model in models]
    body = "".join(f"\\[\n{text}\\]\n" for text in [*texts, stacked(texts[:3])])
    document = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert finished.returncode == 0, finished.stdout[-2000:]
