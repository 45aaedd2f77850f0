"""A plot as an SVG image in which every label is plain text."""

from __future__ import annotations

import io
import re
import warnings
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterMathtext, LogFormatterSciNotation

from udsr_dsl.family.document import Plot

_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser draws the text, and finds a font for any script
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
    """The user's own matplotlib settings neither apply nor change."""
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
        figure.savefig(file := io.StringIO(), format="svg", dpi=200, metadata={"Date": None})
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", file.getvalue())


def _without_mathtext(axis: Axis) -> None:
    if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
        axis.set_major_formatter(_PlainPowers())
    if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
        axis.set_minor_formatter(_PlainPowers(labelOnlyBase=False))
