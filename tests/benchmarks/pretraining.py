"""How often the best of a controller's first samples is better with pre-trained weights than without.

The problems come from the generator of `udsr pretrain`, on random numbers that no training uses. Better means
a screening loss that is lower by more than a thousandth; two exact fits tie.
Run: python tests/benchmarks/pretraining.py [WEIGHTS...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from udsr_dsl.formulas.components.dsr.controller import Controller
from udsr_dsl.formulas.components.dsr.network import Network
from udsr_dsl.formulas.components.pretrained.encoder import pretrained_network
from udsr_dsl.formulas.components.pretrained.objectives import screened
from udsr_dsl.formulas.components.pretrained.problems import generators_of
from udsr_dsl.formulas.components.pretrained.weights import SHIPPED, read_weights
from udsr_dsl.language.spec import load_spec

MARGIN, EXACT = 1e-3, 1e-12


def trial(space, data, shown, path, samples, seed):
    """The best loss, distinct samples, nats for each sample, and CPU seconds to start and to sample."""
    rng, began = np.random.default_rng(seed), time.process_time()
    blank = Network.blank(len(space.names)).widened(32, rng)
    network = pretrained_network(read_weights(path), space.spec, shown, rng) if path else blank
    controller, started = Controller(space, network, None, rng), time.process_time()
    drawn, sampled = controller.sample(samples), time.process_time()
    return (
        max(EXACT, screened(space, data, drawn, np.random.default_rng(seed)).min()),
        len(set(map(drawn.expression, range(drawn.size)))),
        -controller.likelihood(drawn.take(slice(20)))[0].mean().item(),
        started - began,
        sampled - started,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", nargs="*", type=Path, default=[SHIPPED])
    parser.add_argument("--spec", type=Path, default=Path(__file__).parents[2] / "grammars" / "udsr.sr")
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--blind", action="store_true", help="show the encoder another problem's data")
    options = parser.parse_args()
    torch.set_num_threads(1)
    generators, rng = generators_of(load_spec(options.spec)), np.random.default_rng([options.seed, 0, 0, 2])
    chosen = [generators[i % len(generators)] for i in range(options.problems)]
    data = [generator.draw(1, rng).data[0] for generator in chosen]
    shown = [generator.draw(1, rng).data[0] for generator in chosen] if options.blind else data
    problems = list(zip((generator.space for generator in chosen), data, shown, strict=True))
    print(f"{'weights':24} better  tie  worse  exact  loss ratio  distinct  entropy  start ms  sample ms")
    for path in [None, *options.weights]:
        trials = [trial(*problem, path, options.samples, i) for i, problem in enumerate(problems)]
        losses, *others = np.array(trials).T
        if path is None:
            without = losses
        ratios, (distinct, entropy, start, sample) = losses / without, np.median(others, axis=1)
        better, worse = np.mean(ratios < 1 - MARGIN), np.mean(ratios > 1 + MARGIN)
        print(
            f"{path.name if path else 'none':24} {better:6.1%} {1 - better - worse:5.1%} {worse:5.1%}"
            f" {np.mean(losses <= EXACT):6.1%} {np.median(ratios):11.3f} {distinct:9.0f} {entropy:8.1f}"
            f" {1e3 * start:9.1f} {1e3 * sample:10.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
