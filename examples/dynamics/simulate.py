"""Writes the tables of these examples, into the folder that is given or else beside this script."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

rng = np.random.default_rng(3)
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent


def course(rates, start, times):
    return solve_ivp(rates, (0, times[-1]), start, t_eval=times, rtol=1e-10, atol=1e-12).y


def plankton(_, state):
    algae, rotifers = state
    return [0.9 * algae - 0.03 * algae * rotifers, 0.008 * algae * rotifers - 0.5 * rotifers]


days = np.arange(0, 30, 0.75)
algae, rotifers = course(plankton, [120, 12], days) * (1 + 0.04 * rng.standard_normal((2, len(days))))
rotifers[[9, 26]] = np.nan  # two samples were lost
table = pd.DataFrame({"day": days, "algae": algae.round(1), "rotifers": rotifers.round(1)})
table.to_csv(folder / "plankton.csv", index=False)

minutes, batches = np.array([1, 2, 4, 6, 9, 12, 16, 20, 25, 30, 40]), []
for batch, load in {"A": 1.0, "B": 3.0, "C": 8.0}.items():
    (left,) = course(lambda _, s: -0.4 * s / (1.5 + s), [load], minutes)
    product = (load - left + rng.normal(0, 0.03, len(minutes))).round(3)
    batches.append(pd.DataFrame({"batch": batch, "load": load, "t": minutes, "P": product}))
pd.concat(batches).to_csv(folder / "enzyme.csv", index=False)

seconds = np.arange(0, 6, 0.05).round(2)
angle, _ = course(lambda _, s: [s[1], -9.80665 / 0.6 * np.sin(s[0]) - 0.35 * s[1]], [2.2, 0], seconds)
table = pd.DataFrame({"t": seconds, "theta": (angle + rng.normal(0, 0.02, len(seconds))).round(3)})
table.to_csv(folder / "swing.csv", index=False)
