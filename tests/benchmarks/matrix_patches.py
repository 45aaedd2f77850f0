"""The search on whitened 12 by 12 patches of the two photographs that scikit-learn ships.

python tests/benchmarks/matrix_patches.py [--patches 1000] [--seed 0] [--jobs 1]
"""

import argparse
import time

import numpy as np
from sklearn.datasets import load_sample_images

import udsr_dsl

SIDE = 12


def whitened(image):
    """Olshausen and Field's whitening: it flattens the spectrum, and cuts off the highest frequencies."""
    frequency = np.hypot(*np.meshgrid(*map(np.fft.fftfreq, image.shape), indexing="ij"))
    white = np.fft.ifft2(np.fft.fft2(image) * frequency * np.exp(-((frequency / 0.4) ** 4))).real
    return white / white.std()


def patches(count, rng):
    images = [whitened(image.mean(axis=2)) for image in load_sample_images().images]
    rows = []
    for choice in rng.integers(len(images), size=count):
        top, left = rng.integers(SIDE, np.subtract(images[choice].shape, 2 * SIDE))
        rows.append(images[choice][top : top + SIDE, left : left + SIDE].ravel())
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    matrix, began = patches(options.patches, np.random.default_rng(options.seed)), time.process_time()
    result = udsr_dsl.compile("use matrices").run(matrix, seed=options.seed, jobs=options.jobs, time=1800)
    for level in result.levels:
        print(f"level {level.level} accepts {level.accepted}")
        for one in level.candidates[:4]:
            print(f"  {one.structure:28} {one.gain:+8.2f} ± {one.gain_error:.2f}")
    print(f"{result}: {result.seconds:.0f} s, {time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    main()
