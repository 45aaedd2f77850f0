"""The recurrent policy that proposes expressions, and its training."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import nn
from torch.optim.adam import adam

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.language.settings import DsrSettings
from udsr_dsl.search.scored import Scored
from udsr_dsl.space.space import Space

_QUEUE_WEIGHT = 200.0
_MASKED = -1e9  # stands in for minus infinity, whose gradient is not a number


class Network(nn.Module):
    """One-hot parent and sibling in, a logit per token out. It starts out adding nothing to the priors."""

    def __init__(self, tokens: int, hidden: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.choices = tokens + 1  # one more for "none"
        with torch.random.fork_rng(devices=[]):  # the layers draw initial values that we replace
            self.lstm = nn.LSTM(2 * self.choices, hidden, batch_first=True, dtype=torch.float32)
            self.head = nn.Linear(hidden, tokens, dtype=torch.float32)
        bound = math.sqrt(6 / (hidden + tokens))
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.zero_()
            self.head.weight.copy_(torch.from_numpy(rng.uniform(-bound, bound, (tokens, hidden))))

    def _encode(self, relatives: torch.Tensor) -> torch.Tensor:
        return nn.functional.one_hot(relatives, self.choices).flatten(-2).float()

    def forward(self, relatives: torch.Tensor) -> torch.Tensor:
        """Logits for whole sequences: [expression, step, 2] to [expression, step, token]."""
        return self.head(self.lstm(self._encode(relatives))[0])

    def step(self, relatives: torch.Tensor, memory: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        """One step of the same recurrence: the logits, then the new hidden and cell states."""
        hidden, cell = torch.lstm_cell(self._encode(relatives), memory, *self.lstm.all_weights[0])
        return self.head(hidden), hidden, cell


class Controller:
    def __init__(self, space: Space, settings: DsrSettings, rng: np.random.Generator) -> None:
        self._space, self._settings, self._rng = space, settings, rng
        self.network = Network(len(space.names), settings.hidden, rng)
        self._weights: list[torch.Tensor] = list(self.network.parameters())
        self._means, self._squares = ([torch.zeros_like(w) for w in self._weights] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in self._weights]
        self._queue: list[Scored] = []

    def sample(self, count: int) -> Population:
        memory: list[torch.Tensor] = []

        def policy(t: int, relatives: np.ndarray, survivors: np.ndarray) -> np.ndarray:
            if t == 0:
                memory[:] = [torch.zeros(len(survivors), self._settings.hidden, dtype=torch.float32)] * 2
            rows = torch.from_numpy(survivors)
            before = tuple(part.index_select(0, rows) for part in memory)
            logits, *memory[:] = self.network.step(torch.from_numpy(relatives.T), before)
            return logits.numpy()

        with torch.no_grad():
            return self._space.sample(count, self._rng, policy)

    def likelihood(self, expressions: Population) -> tuple[torch.Tensor, torch.Tensor]:
        """Each expression's log-probability, and its entropy with later steps discounted."""
        trace = self._space.trace(expressions)
        steps = trace.priors.shape[1]
        priors = torch.from_numpy(np.maximum(trace.priors, _MASKED)).float()
        log_odds = torch.log_softmax(self.network(torch.from_numpy(trace.relatives)) + priors, dim=-1)
        placed = torch.from_numpy(np.arange(steps) < expressions.lengths[:, None])
        tokens = torch.from_numpy(expressions.tokens[:, :steps]).long()
        log_p = (log_odds.gather(2, tokens[..., None])[..., 0] * placed).sum(1)
        entropy = -(log_odds.exp() * log_odds).sum(2) * placed
        return log_p, (entropy * self._settings.entropy_decay ** torch.arange(steps)).sum(1)

    def learn(self, pool: Scored) -> None:
        """One step of Adam towards the best of the pool."""
        if self._settings.objective == "pqt":
            self._queue = [Scored.join(*self._queue, pool.best(1)).best(self._settings.queue)]
            examples = self._queue[0].population.take(self._rng.integers(self._queue[0].size, size=1))
            advantages = np.array([_QUEUE_WEIGHT])
        else:
            rewards = pool.rewards()
            bar = np.quantile(rewards, 1 - self._settings.epsilon, method="higher")
            examples, advantages = pool.population.take(rewards >= bar), rewards[rewards >= bar] - bar
        with torch.enable_grad():
            log_p, entropy = self.likelihood(examples)
            loss = -(torch.from_numpy(advantages).float() * log_p + self._settings.entropy * entropy).mean()
            gradients = list(torch.autograd.grad(loss, self._weights))
        # The functional form, because constructing `torch.optim.Adam` imports a compiler for over a second.
        with torch.no_grad():
            adam(
                self._weights, gradients, self._means, self._squares, [], self._steps, foreach=False,
                lr=self._settings.learning_rate, beta1=0.9, beta2=0.999, eps=1e-8,
                weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip


def controller_for(space: Space, data: Dataset, rng: np.random.Generator) -> Controller | None:
    """None where the pipeline draws from the priors alone."""
    settings = space.spec.pipeline.dsr
    return Controller(space, settings, rng) if settings else None
