"""Writes ratings.csv: 90 viewers of four tastes score 40 films of three kinds, and skip a tenth of them.

python examples/matrices/simulate.py [FOLDER]
"""

import csv
import sys
from pathlib import Path

import numpy as np

LIKING = np.array([[8.0, 4.0, 5.5], [3.5, 7.5, 5.0], [5.0, 5.5, 8.0], [7.0, 7.0, 3.0]])  # by taste and kind


def ratings():
    rng = np.random.default_rng(8)
    tastes, kinds = rng.integers(4, size=90), rng.integers(3, size=40)
    scores = rng.normal(LIKING[tastes][:, kinds], 0.8)
    return tastes, kinds, scores, rng.random(scores.shape) < 0.1


def write(folder):
    _, kinds, scores, skipped = ratings()
    with (folder / "ratings.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["viewer", *(f"film{film + 1}" for film in range(len(kinds)))])
        for viewer, row in enumerate(np.where(skipped, "", np.char.mod("%.1f", scores))):
            writer.writerow([f"viewer{viewer + 1}", *row])


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
