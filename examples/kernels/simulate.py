"""Writes ferry.csv, into the folder that is given or else beside this script."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(7)
months = pd.date_range("2012-01-01", periods=144, freq="MS")
years = (months - months[0]).days.to_numpy() / 365.2425
season = -np.cos(2 * np.pi * years) + 0.3 * np.cos(4 * np.pi * years)
usual = 200 + 14 * years + (20 + 5 * years) * season + rng.normal(0, 4, len(years))
# From March 2017 to August 2018 the pier was being rebuilt, and one small boat ran.
rebuilding = (months >= "2017-03-01") & (months <= "2018-08-01")
cargo = np.where(rebuilding, rng.normal(60, 4, len(years)), usual)
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
pd.DataFrame({"month": months, "cargo": cargo.round(1)}).to_csv(folder / "ferry.csv", index=False)
