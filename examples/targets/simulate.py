"""Writes reaction.csv, which is simulated. Run: python examples/targets/simulate.py [DIRECTORY]"""

import sys
from pathlib import Path

import numpy as np

rng = np.random.RandomState(0)  # its streams stay the same from release to release
minutes = np.arange(1.0, 41.0)
left = 1 / (1 + minutes / 7.3)  # a reaction of the second order
absorbance, pressure = rng.normal(0.84 * left, 0.004), rng.normal(61.5 * (1 - left), 1.2)

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
lines = [
    f"{t:g},{a:.4f}," + f"{p:.1f}" * bool(t % 2 == 0)
    for t, a, p in zip(minutes, absorbance, pressure, strict=True)
]
(folder / "reaction.csv").write_text("\n".join(["t,absorbance,pressure", *lines, ""]))
