"""A plot as SVG and as PDF, in which every label is plain text."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterMathtext, LogFormatterSciNotation

from udsr_dsl.family.document import Plot

MARK = "udsr report"  # in each file, by which a later report knows that it may replace it
_DPI = 300  # of what is drawn as pixels, as journals ask
_DATES = {"svg": "Date", "pdf": "CreationDate"}  # left out of each format, so that a report repeats
_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser draws the text, and finds a font for any script
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "udsr",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "lines.markersize": 4,
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
}
_RAISED = str.maketrans("0123456789-−.", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻·")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _PlainPowers(LogFormatterSciNotation):
    """matplotlib writes powers in mathtext, which is turned off."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        if not (text := super().__call__(x, pos)):
            return text
        if 1e-3 <= abs(x) < 1e4:
            return f"{x:g}".replace("-", "−")
        text = re.sub(r"\^\{(.*?)\}", lambda power: power[1].translate(_RAISED), text)
        return text.removeprefix(r"$\mathdefault{").removesuffix("}$").replace(r"\times", "×")


def svg(plot: Plot) -> str:
    return images(plot, ["svg"])["svg"].decode()


def images(plot: Plot, kinds: Iterable[str] = _DATES) -> dict[str, bytes]:
    """By format. The user's own matplotlib settings neither apply nor change."""
    with style.context(["default", _STYLE]), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings(
            "ignore", r"Glyph \d+|Matplotlib currently does not support|constrained_layout"
        )
        figure = Figure(plot.size, layout="constrained")
        plot.draw(figure)
        for axis in figure.findobj(Axis):
            _without_mathtext(axis)
        for mesh in figure.findobj(QuadMesh):
            mesh.set_rasterized(True)
        files = {}
        for kind in kinds:
            figure.savefig(
                file := io.BytesIO(), format=kind, dpi=_DPI, metadata={"Creator": MARK, _DATES[kind]: None}
            )
            figure.set_layout_engine("none")  # each further file has the layout of the first
            files[kind] = file.getvalue()
    return files | {"svg": _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", files["svg"].decode()).encode()}


def _without_mathtext(axis: Axis) -> None:
    if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
        axis.set_major_formatter(_PlainPowers())
    if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
        axis.set_minor_formatter(_PlainPowers(labelOnlyBase=False))
