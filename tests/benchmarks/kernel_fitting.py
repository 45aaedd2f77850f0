"""Fitting SE + SE * PER + RQ with noise, beside scikit-learn: the same start and limits, and one thread.

Run: python tests/benchmarks/kernel_fitting.py mauna.csv
"""

import math
import sys
import time

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e
from sklearn.gaussian_process import GaussianProcessRegressor, kernels as sk
from threadpoolctl import threadpool_limits

from udsr_dsl.kernels.base_kernels import ALPHA, LENGTH, PERIOD, SMOOTHNESS, VARIANCE
from udsr_dsl.kernels.kernel import Kernel, combined
from udsr_dsl.kernels.likelihood import CompiledLikelihood
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.optimiser import Optimiser
from udsr_dsl.kernels.sample import Sample


class Centred(sk.ExpSineSquared):
    """PER: scikit-learn's periodic kernel less its mean over a period, scaled back to a variance of 1."""

    def __call__(self, X, Y=None, eval_gradient=False):
        sharpness, found = self.length_scale**-2, super().__call__(X, Y, eval_gradient)
        mean = i0e(sharpness)
        if not eval_gradient:
            return (found - mean) / (1 - mean)
        values, gradient = (found[0] - mean) / (1 - mean), found[1] / (1 - mean)
        gradient[:, :, 0] += (values - 1) * -2 * sharpness * (i1e(sharpness) - mean) / (1 - mean)
        return values, gradient


def ours(sample, year):
    def base(kind, *values):
        return Kernel(kind, 0, tuple(map(math.log, values)))

    season = combined("*", [base("SE", 0.05, 3), base("PER", 1, 1, year)])
    start = Model(combined("+", [base("SE", 1, 1), season, base("RQ", 0.01, 0.1, 1)]), math.log(0.01))
    fit = Optimiser(start, CompiledLikelihood(sample))
    fit.advance(200, 1e-3)
    return -fit.misfit


def theirs(sample, year):
    def limits(parameter):
        return tuple(np.exp(parameter.limits(sample.extents[0])))

    def scale(variance):
        return sk.ConstantKernel(variance, limits(VARIANCE))

    kernel = (
        scale(1) * sk.RBF(1, limits(LENGTH))
        + scale(0.05) * sk.RBF(3, limits(LENGTH)) * Centred(1, year, limits(SMOOTHNESS), limits(PERIOD))
        + scale(0.01) * sk.RationalQuadratic(0.1, 1, limits(LENGTH), limits(ALPHA))
        + sk.ConstantKernel(1, "fixed")
        + sk.WhiteKernel(0.01, (1e-8, 20))
    )
    return (
        GaussianProcessRegressor(kernel, alpha=0)
        .fit(sample.points.T, sample.target)
        .log_marginal_likelihood()
    )


def main():
    x, y = pd.read_csv(sys.argv[1]).to_numpy().T
    sample, seconds = Sample(((x - x.mean()) / x.std())[None], (y - y.mean()) / y.std()), []
    with threadpool_limits(1):
        ours(sample.take(slice(20)), 1 / x.std())  # loads the compiled code
        for name, fit in (("udsr", ours), ("scikit-learn", theirs)):
            began = time.process_time()
            likelihood = fit(sample, 1 / x.std())
            seconds.append(time.process_time() - began)
            print(f"{name}: log likelihood {likelihood:.3f} in {seconds[-1]:.2f} CPU s")
    print(f"{seconds[1] / seconds[0]:.0f} times as fast")


if __name__ == "__main__":
    main()
