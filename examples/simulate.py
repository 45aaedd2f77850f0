"""Writes the CSV files of the simulated examples. planets.csv is real data and is left alone.

Run: python examples/simulate.py [DIRECTORY]
"""

import argparse
import csv
from pathlib import Path

import numpy as np

SEED = 0


def pendulum(rng):
    """The exact period, by the arithmetic-geometric mean, timed to a few tenths of a millisecond."""
    length = np.repeat([0.25, 0.5, 1.0, 2.0], 10)
    amplitude = np.tile(np.linspace(6, 60, 10), 4)
    a, b = 1.0, np.cos(np.radians(amplitude) / 2)
    for _ in range(6):
        a, b = (a + b) / 2, np.sqrt(a * b)
    period = 2000 * np.pi * np.sqrt(length / 9.80665) / a
    error = 0.1 + 0.0001 * period
    return {"L": length, "Amplitude": amplitude, "Period (ms)": rng.normal(period, error), "dT": error}


def arrhenius(rng):
    """Orders 1 and 1/2 and an activation energy of 52 kJ/mol, with 2% scatter."""
    celsius = np.repeat([20.0, 35.0, 50.0, 65.0, 80.0], 8)
    a, b = rng.uniform(0.05, 2, (2, celsius.size)).round(3)
    rate = 4e6 * np.exp(-52_000 / (8.314462618 * (celsius + 273.15))) * a * b**0.5
    return {"T": celsius, "cA": a, "cB": b, "rate": rate * rng.normal(1, 0.02, rate.size)}


def isotherm(rng):
    """Langmuir's isotherm, with 2% scatter. The pressures stop at 80% of saturation."""
    pressure = np.geomspace(1, 50, 24).round(2)
    uptake = 3.2 * 0.08 * pressure / (1 + 0.08 * pressure)
    return {"p": pressure, "q": uptake * rng.normal(1, 0.02, uptake.size)}


def spectrum(rng):
    """Poisson counts in bins of 0.1 TeV that fall through six decades."""
    mass = np.arange(1.05, 7, 0.1)
    x = mass / 13
    return {"m": mass, "events": rng.poisson(np.exp(4 - 12 * x) * x**-4)}


def rotation(rng):
    """A central mass and a halo of constant speed in each of four galaxies, with 2% scatter."""
    galaxies = {"A": (1e10, 90), "B": (3e10, 130), "C": (6e10, 170), "D": (11e10, 210)}
    radii = np.geomspace(2, 30, 14).round(2)
    mass, halo = np.repeat(list(galaxies.values()), radii.size, axis=0).T
    radius = np.tile(radii, len(galaxies))
    speed = np.sqrt(4.30091e-6 * mass / radius + halo**2)
    return {
        "galaxy": np.repeat(list(galaxies), radii.size),
        "r": radius,
        "v": rng.normal(speed, 0.02 * speed),
        "dv": 0.02 * speed,
    }


def write(path, columns):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=Path(__file__).parent)
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    for stream, experiment in enumerate([pendulum, arrhenius, isotherm, spectrum, rotation]):
        # NumPy keeps the streams of RandomState the same from release to release, unlike those of Generator.
        write(directory / f"{experiment.__name__}.csv", experiment(np.random.RandomState([SEED, stream])))


if __name__ == "__main__":
    main()
