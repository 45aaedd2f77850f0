"""Plots of what a search found, and when."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.family.document import Plot
from udsr_dsl.formulas.results.evidence import Step
from udsr_dsl.formulas.results.result import Model, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZE = (4.6, 2.8)  # inches
_EXACT = 1e-22  # 1 - R², below which differences are rounding


def front_plot(result: Result, counts: bool) -> Plot:
    """A fit to `counts` lowers the deviance, which the RMSE need not follow."""

    def error(model: Model) -> float:
        return (model.chi2 or 0.0) if counts else model.rmse

    def draw(figure: Figure) -> None:
        axes = figure.subplots()

        def show(models: Sequence[Model], style: str, label: str, **options: Any) -> None:
            if models:
                axes.plot(
                    [m.complexity for m in models], list(map(error, models)), style, label=label, **options
                )

        show(result.front, "C0o-", "front", drawstyle="steps-post")
        show([result.best], "ko", "chosen", markersize=12, fillstyle="none")
        show([model for model in result.near_ties if model not in result.front], "C2^", "tie")
        show(result.guesses, "C3s", "guess")
        held = [(m.complexity, m.held_out.rmse) for m in result.front if m.held_out and m.held_out.rmse]
        if held and not counts:
            axes.plot(*np.transpose(held), "C1D", fillstyle="none", label="held out")
        errors = list(filter(None, map(error, (*result.front, *result.guesses)))) or [1.0]
        is_exact, is_steep = not error(result.front[-1]), 10 * min(errors) < max(errors)
        if is_steep and is_exact:  # 0 has no place on a logarithmic axis
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(min(errors))))
        elif is_steep:
            axes.set_yscale("log")
        axes.set(xlabel="size", ylabel="χ²" if counts else "RMSE")
        axes.margins(0.08)
        axes.locator_params(axis="x", integer=True)
        figure.legend(loc="outside right upper")

    return Plot("The error of each formula against its size.", draw, _SIZE)


def course_plot(course: Sequence[Step], evaluations: int) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        spent, losses = [step.evaluations for step in course], [max(step.loss, _EXACT) for step in course]
        axes.step([*spent, max(evaluations, spent[-1])], [*losses, losses[-1]], "C0", where="post")
        axes.plot(spent, losses, "C0o")
        axes.set(xlabel="evaluations", ylabel="1 − R²", yscale="log", xlim=(0, None))
        axes.set_ylim(losses[-1] / 3, 1.5 * max(1, *losses))
        axes.locator_params(axis="x", integer=True, nbins=5)
        axes.xaxis.set_major_formatter("{x:,.0f}")

    when = f"{course[-1].seconds:.1f} s and {course[-1].evaluations:,} evaluations"
    return Plot(f"The best fit so far, of any size. The last gain came within {when}.", draw, _SIZE)
