"""`udsr report`: what the page says, that it stands alone, and which files it may replace."""

import base64
import json
import re
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from harness import udsr

import udsr_dsl
from udsr_dsl.family.document import Listing, Paragraph, Plot
from udsr_dsl.runs.report.blocks import html_of

HEADER, LABEL = '<script>alert("$\\frac{$")</script>', "_<img src=x>$&\\温$"
SPEC = f"""\
data {{ target y : m; input t = "{HEADER.replace('"', '""')}" : s; input z : 1; sigma dy; group run }}
param A = 1 : m in 0..10 per group   # </pre><b>
param tau = 1 +- 5 : s
model y = A * exp(-t / tau) * ?f(z)
library {{ + * 1 }}
constraints {{ length 1..3; prefer length 2 }}
require {{ y > 0 }}
guess y = A * z
pipeline {{ gp }}
holdout group "late"
"""
TAGS = """
    html head meta title style body header h1 h2 nav a main section p pre code span div table tr th td details
    summary figure figcaption img wbr math mrow mi mn mo msub msup mfrac msqrt mroot
"""


class Page(HTMLParser):
    """`drawn` holds the texts of the plots, each of which must be well-formed."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.drawn, self.text = [], [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.text += " | " * (tag == "td")
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            image = ElementTree.fromstring(base64.b64decode(dict(attributes)["src"].partition(",")[2]))
            self.drawn.append([text.strip("\u200b") for text in image.itertext() if text.strip()])

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("report") / "run"
    t, z, groups = rng.uniform(0, 3, 30), rng.uniform(1, 2, 30), np.arange(30) % 3
    y = (1 + groups) * np.exp(-t / 2) * (z + 1) + rng.normal(0, 0.01, 30)
    data = {HEADER: t, "z": z, "y": y, "dy": np.full(30, 0.01), "run": np.array([LABEL, "b", "late"])[groups]}
    udsr_dsl.compile(SPEC).run(data, evaluations=200, seed=7, jobs=1, out=path)
    return path


@pytest.fixture(scope="module")
def page(folder):
    with warnings.catch_warnings(action="error"):
        finished = udsr("report", folder)
    assert (finished.exit_code, finished.stdout, finished.stderr) == (0, f"{folder / 'report.html'}\n", "")
    return Page((folder / "report.html").read_text("utf-8"))


def test_it_holds_the_result_and_how_it_came_about(folder, page):
    result, manifest = udsr_dsl.load_result(folder), json.loads((folder / "run.json").read_text())
    held = result.best.held_out
    tau = next(constant for constant in result.best.constants if constant.name == "tau")
    for words in [
        str(result),
        f"±{tau.error:#.2g} | s",
        f"held out | 10 | 1 - {1 - held.r2:.0e} | {held.rmse:.3g} m",
        "held out whole had its own params fitted",
        "y > 0 | proved over the whole range",
        "A in 0..10 | enforced as a bound",
        "tau = 1 ± 5 | soft",
        "<spec>:6 | length 1..3 in ?f | enforced",
        "prefer length 2 in ?f | soft",
        " | guess | ",
        "seed | 7",
        manifest["fingerprint"],
        SPEC.strip(),
    ]:
        assert words in page.text
    assert {"math", "msup"} <= set(page.tags)
    for label in ("predicted y (m)", "residual / σ", "RMSE", "evaluations"):
        assert any(label in texts for texts in page.drawn)


def test_it_needs_nothing_else_and_the_users_text_stays_text(page):
    assert set(page.tags) <= set(TAGS.split())
    assert all(link.startswith(("#", "data:image/svg+xml;", "data:application/pdf;")) for link in page.links)
    assert not re.search(r"url\(|@import", page.text)
    assert HEADER in page.text and f"A[{LABEL}]" in page.text
    drawn = "".join(text for texts in page.drawn for text in texts)
    assert HEADER in drawn and LABEL.replace(" ", "") in drawn.replace(" ", "")


@pytest.mark.usefixtures("plain_fonts")
def test_one_input_gets_a_curve_and_many_rows_are_sampled(tmp_path):
    x = np.geomspace(1e-3, 1e3, 2_500)
    spec = udsr_dsl.compile("data { target y }; noise relative; model y = CONST / x")
    spec.run({"x": x, "y": 1e-30 / x}, evaluations=1, seed=0, out=tmp_path / "run")
    out = tmp_path / "paper.html"
    out.write_text("<!DOCTYPE html>\n<!-- udsr report -->\nan earlier one")
    assert udsr("report", tmp_path / "run", "--out", out).stdout == f"{out}\n"
    page = Page(out.read_text("utf-8"))
    assert "formula as a line" in page.text and "2,000 of the 2,500 rows" in page.text
    assert {"x", "y", "10⁻³⁰"} <= set(page.drawn[0]) and "residual (%)" in page.drawn[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["paper.html", "run"]


def test_each_figure_can_be_saved_from_the_page_or_into_a_folder(tmp_path):
    spec = udsr_dsl.compile("data { target y }; model y = CONST * x")
    spec.run({"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.9]}, evaluations=1, seed=0, out=tmp_path / "run")
    (figures := tmp_path / "figures").mkdir()
    (figures / "fit-2.pdf").write_bytes(b"%PDF /Creator (udsr report), an earlier one")
    assert udsr("report", tmp_path / "run", "--figures", figures).exit_code == 0
    links = re.findall(
        r'download="(.*?)" href="data:.*?,(.*?)"', (tmp_path / "run/report.html").read_text("utf-8")
    )
    saved = {path.name: path.read_bytes() for path in figures.iterdir()}
    assert {name: base64.b64decode(content) for name, content in links} == saved
    assert sorted(saved) == ["fit-1.pdf", "fit-1.svg", "fit-2.pdf", "fit-2.svg"]
    assert saved["fit-2.pdf"].startswith(b"%PDF-") and b"/Type3" not in saved["fit-2.pdf"]
    (figures / "fit-1.svg").write_text("<svg>mine</svg>")
    finished = udsr("report", tmp_path / "run", "--figures", figures)
    assert finished.exit_code == 2 and "`--figures`" in finished.stderr
    assert (figures / "fit-1.svg").read_text() == "<svg>mine</svg>"


@pytest.mark.parametrize("name", ["notes.html", "notes.html.partial"])
def test_no_other_file_is_overwritten(folder, tmp_path, name):
    (tmp_path / name).write_text("<!DOCTYPE html>mine")
    finished = udsr("report", folder, "--out", tmp_path / "notes.html")
    assert finished.exit_code == 2 and "is not a report" in finished.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<!DOCTYPE html>mine"]


def test_a_place_that_cannot_be_written_or_read_is_an_error(folder, tmp_path):
    for arguments, words in [
        ([folder, "--out", tmp_path], "is not a report"),
        ([folder, "--out", tmp_path / "absent" / "report.html"], "cannot write"),
        ([tmp_path], "is not a saved run"),
    ]:
        finished = udsr("report", *arguments)
        assert finished.exit_code == 2 and words in finished.stderr
    assert not any(tmp_path.iterdir())


def test_any_familys_blocks_keep_their_text_and_leave_matplotlib_as_it_was():
    text = "$\\bad{$ 温度 <b>&amp;"

    def draw(figure):
        axes = figure.subplots()
        figure.colorbar(axes.imshow([[1e-6, 1], [10, 1e6]], norm="log"), label=text)
        axes.set_xticks([0, 1], [text, "bell\a"])

    blocks = [Paragraph(text), Listing([text], [[text]]), Plot(text, draw)]
    with matplotlib.rc_context({"text.usetex": True}), warnings.catch_warnings(action="error"):
        before = dict(matplotlib.rcParams.copy())
        page = Page("".join(html_of(blocks)))
        assert dict(matplotlib.rcParams.copy()) == before
    assert page.text.count(text) == 4 and "b" not in page.tags
    assert page.drawn[0].count(text) == 2 and "10⁶" in page.drawn[0]
