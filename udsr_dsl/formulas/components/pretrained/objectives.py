"""The two objectives of pre-training. Each draws its own problems, and gives a loss and a figure to watch."""

from __future__ import annotations

from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.dsr.controller import MASKED, sample_from
from udsr_dsl.formulas.components.pretrained import tuning
from udsr_dsl.formulas.components.pretrained.encoder import Encoder, Encoding
from udsr_dsl.formulas.components.pretrained.problems import ProblemGenerator
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.space.space import Space


def supervised(
    encoder: Encoder, generator: ProblemGenerator, rng: np.random.Generator
) -> tuple[Tensor, float]:
    """The figure is the log-likelihood of the true expression above that under the priors."""
    batch = generator.draw(tuning.SL_PROBLEMS, rng)
    encoding = encoder.encode(generator.vocabulary, batch.features)
    losses, gains = _imitation(encoder, encoding, generator.space, batch.truths, np.arange(batch.truths.size))
    return losses.mean(), gains.mean().item()


def reinforcement(
    encoder: Encoder, generator: ProblemGenerator, rng: np.random.Generator
) -> tuple[Tensor, float]:
    """The risk-seeking gradient, with a quantile for each problem. The figure is the best reward."""
    batch, space = generator.draw(tuning.RL_PROBLEMS, rng), generator.space
    encoding = encoder.encode(generator.vocabulary, batch.features)
    examples, problems, advantages, best = [], [], [], []
    for i, data in enumerate(batch.data):
        drawn = sample_from(encoder.network(encoding, i), space, tuning.SAMPLES, rng)
        rewards = 1 / (1 + np.sqrt(screened(space, data, drawn, rng)))
        top = np.argsort(-rewards, kind="stable")[: round(tuning.EPSILON * tuning.SAMPLES) + 1]
        above = rewards[top] - rewards[top].min(initial=1)
        examples.append(drawn.take(top))
        problems.append(np.full(len(top), i))
        advantages.append(above / (above.sum() + 1e-6))  # so that easy and hard problems count alike
        best.append(rewards.max(initial=0))
    losses = _imitation(encoder, encoding, space, Population.join(*examples), np.concatenate(problems))[0]
    weights = encoder.tensor(np.concatenate(advantages).astype(np.float32))
    return losses @ weights / tuning.RL_PROBLEMS, float(np.mean(best))


def screened(space: Space, data: Dataset, expressions: Population, rng: np.random.Generator) -> np.ndarray:
    """The losses that a search would give."""
    with closing(Scorer(space, Problem(space.spec, data, rng), rng)) as scorer:
        return np.maximum(scorer.screen(expressions).scores.losses, scorer.likelihood.floor)


def _imitation(
    encoder: Encoder, encoding: Encoding, space: Space, expressions: Population, problems: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Each expression's smoothed cross-entropy, and its log-likelihood above that under the priors."""
    trace = space.trace(expressions)
    steps = trace.priors.shape[1]
    priors = encoder.tensor(np.maximum(trace.priors, MASKED).astype(np.float32)).log_softmax(-1)
    logits = encoder.logits(encoding, encoder.tensor(problems), encoder.tensor(trace.relatives))
    log_odds = torch.log_softmax(logits + priors, -1)
    placed = encoder.tensor(np.arange(steps) < expressions.lengths[:, None])
    tokens = encoder.tensor(expressions.tokens[:, :steps, None].astype(np.int64))
    log_p, log_prior = ((odds.gather(2, tokens)[..., 0] * placed).sum(1) for odds in (log_odds, priors))
    spread = ((priors.exp() * log_odds).sum(2) * placed).sum(1)
    return -(1 - tuning.SMOOTHING) * log_p - tuning.SMOOTHING * spread, (log_p - log_prior).detach()
