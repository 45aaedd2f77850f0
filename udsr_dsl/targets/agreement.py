"""Whether the targets agree on the numbers that they share.

If they do not, the joint fit takes the misfit for noise, and gives a tight error to a value that none has.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from udsr_dsl.formulas.fitting.refitter import Fit
from udsr_dsl.formulas.results.uncertainty import uncertainty
from udsr_dsl.numerics.likelihoods import is_too_large
from udsr_dsl.targets.noise import LEAST_FREEDOM, Weighted

_STEPS = 100  # a target that disagrees starts far from its own optimum
_EXACT = 1e-16  # a smaller loss is rounding


def disagreement(weighted: Weighted, targets: Sequence[str], joint: Fit) -> Iterator[str]:
    """A likelihood-ratio test against a fit of each target by itself, with Bartlett's factor for few rows."""
    rank = weighted.problem.data.rows - uncertainty(joint, weighted.problem.final).freedom
    gain, freed, apart = 0.0, -rank, {}
    for k, (name, problem) in enumerate(zip(targets, weighted.alone, strict=True)):
        own, refitter = weighted.own(k, joint.formula), problem.final
        fit = refitter.improve(own, _STEPS)
        freedom, apart[name] = uncertainty(fit, refitter).freedom, fit.formula.values
        before, after = (max(refitter.loss(formula), _EXACT) for formula in (own, fit.formula))
        freed += problem.data.rows - freedom
        if problem.likelihood.absolute:
            gain += (before - after) / max(problem.likelihood.loss_per_chi2, after / max(freedom, 1))
        elif freedom >= LEAST_FREEDOM:
            gain += freedom * math.log(before / after)
    if not is_too_large(max(0.0, gain), freed):
        return
    values = []
    for param in weighted.problem.spec.params:
        said = [
            f"{param.unit.declared(own[param.name]):.4g} for {name}"
            for name, own in apart.items()
            if param.name in own
        ]
        values += [f"{param.name} would be {', '.join(said)}"] * (len(said) > 1)
    yield (
        f"The targets disagree on what they share: fitted apart, χ² falls by {gain:.3g} for {freed} more "
        f"number{'s' * (freed > 1)}{''.join(f'; {one}' for one in values)}. The joint values and their "
        "errors assume that they agree, so check the models."
    )
