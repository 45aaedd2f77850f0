"""Compile half of the kernels into a cold cache, so that the test processes do not each compile them all."""

import gc
import sys

import numpy as np
from fitting_harness import Fitter

import udsr_dsl
from udsr_dsl.formulas.first_run import compile_fitting, compile_searching

RNG, X = np.random.default_rng(0), np.linspace(1, 2, 16)


def fitting():
    compile_fitting()
    Fitter("data { target y }", {"x": X, "y": X**2}, float32=True)
    udsr_dsl.compile("use matrices").run(
        dict(zip("abcdefghijkl", RNG.normal(size=(12, 12)), strict=True)), evaluations=1
    )


def sampling():
    from search_harness import Learner  # only this half needs torch

    space = udsr_dsl.compile("data { target y; input x }").space()._space
    compile_searching(space)
    udsr_dsl.compile("use kernels; data { target y }").run({"x": X, "y": X**2}, evaluations=1, jobs=1)
    decay = udsr_dsl.compile("use dynamics; data { time t }; param k; model x' = -k * x")
    decay.run({"t": X, "x": np.exp(-X)}, evaluations=1, jobs=1)
    Learner("use standard; data { target y }", 0, {"x": X, "y": X**2}).probabilities([["x"]])


if __name__ == "__main__":
    gc.set_threshold(200_000)
    globals()[sys.argv[1]]()
    gc.freeze()
