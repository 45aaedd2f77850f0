"""What a result must say about its chosen system."""

from __future__ import annotations

import math
from collections.abc import Iterator

from udsr_dsl.dynamics.finishing import Member
from udsr_dsl.dynamics.noise import correlation
from udsr_dsl.dynamics.result import SystemModel
from udsr_dsl.dynamics.uncertainty import Uncertainty
from udsr_dsl.formulas.results.noise import Noise, chi2_notes, noise_notes
from udsr_dsl.formulas.results.result import Constant
from udsr_dsl.formulas.results.uncertainty import UNIDENTIFIABLE
from udsr_dsl.language.faults import listing
from udsr_dsl.numerics.likelihoods import Relative

_POOR = 0.5  # an R²
_SAME, _SAME_ERRORS = 0.02, 1.0  # of a number, or of its error, within which two fits agree on it


def remarks(member: Member, model: SystemModel, errors: Uncertainty, told: Noise) -> Iterator[str]:
    problem, trial, noise = member.problem, member.trial, member.problem.noise
    for verdict in member.binding:
        yield f"`{verdict.property.text}` binds: the free fit breaks it, and this is the best that keeps it."
    if problem.bound.chooses_noise and noise.kind == Relative.name:
        yield "The scatter grows with the values, so the fit assumes relative noise."
    unit = next((one.unit.text for one in problem.bound.measured if one.name in problem.bound.sigmas), "")
    yield from noise_notes(told, unit)
    if trial.pull:
        yield (
            "No free simulation stays near the data, as with a chaotic system over a long time. "
            "The numbers, and the errors of the fit, come from a simulation that is corrected at each row."
        )
    elif model.r2 < _POOR:
        yield f"The simulation explains little (R² is {model.r2:.2g}), so its numbers mean little."
    value, is_more = correlation(problem.courses, noise.residuals(trial.predicted))
    if is_more and not noise.is_exact(trial.predicted):
        factor = math.sqrt((1 + value) / (1 - value + 1e-6))
        yield (
            f"Neighbouring residuals are correlated ({value:.2f}), so the equations miss something, "
            f"or the noise drifts. The errors assume neither, and may be {factor:.1f} times too small."
        )
    if noise.stated.any():
        freedom = round(errors.freedom * noise.stated[noise.levels].mean())
        yield from chi2_notes(told, noise.chi2(trial.predicted), freedom, errors.widened)
    if errors.is_uneven:
        yield (
            "The columns scatter by different amounts. The fit weights them alike and its errors allow "
            "for that; `noise gaussian` would weight each by its own scatter."
        )
    flat = dict.fromkeys(one.name for one in model.constants if one.flag == UNIDENTIFIABLE)
    flat |= dict.fromkeys(f"the start of {one.name}" for one in model.initial if one.flag == UNIDENTIFIABLE)
    if flat:
        yield f"The data do not determine {listing(flat)}: other values give the same trajectories."


def moved(best: SystemModel, rival: SystemModel) -> list[Constant]:
    """The numbers that another fit of the same model has elsewhere. With none, it is the same optimum."""
    pairs = zip((*best.constants, *best.initial), (*rival.constants, *rival.initial), strict=True)
    return [
        one
        for ours, one in pairs
        if not math.isclose(ours.value, one.value, rel_tol=_SAME, abs_tol=_SAME_ERRORS * (ours.error or 0))
    ]


def tie_remark(best: SystemModel, rival: SystemModel, is_search: bool) -> str:
    if not is_search:
        others = moved(best, rival)
        values = (f"{one.name}{f'[{one.group}]' * bool(one.group)} = {one.value:.4g}" for one in others)
        return f"The data cannot tell this fit from another, which is listed as a tie: {listing(values)}."
    ours = best.texts(4)
    other = "; ".join(f"{left} = {right}" for left, right in rival.texts(4).items() if right != ours[left])
    return (
        f"These data cannot tell the chosen equations from those listed as ties, such as {other}. "
        "A trajectory from another start may."
    )
