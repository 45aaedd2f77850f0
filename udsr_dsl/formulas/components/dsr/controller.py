"""The recurrent policy that proposes expressions, and its training."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.dsr.adam import Adam
from udsr_dsl.formulas.components.dsr.network import Network
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.settings import DsrSettings

_QUEUE_WEIGHT = 200.0  # of imitating the queue, beside the entropy bonus
_BETA2 = 0.999  # Adam's usual
MASKED = -1e9  # stands in for minus infinity, whose gradient is not a number


def sample_from(network: Network, space: Space, count: int, rng: np.random.Generator) -> Population:
    return space.sample(count, rng, network.stepper())


class Controller:
    """Without `settings` it does not learn."""

    def __init__(
        self, space: Space, network: Network, settings: DsrSettings | None, rng: np.random.Generator
    ) -> None:
        self._space, self._rng = space, rng
        self._settings, self._learns = settings or DsrSettings(), settings is not None
        self.network = network.widened(settings.hidden, rng) if settings else network
        self._adam = Adam(self.network.weights, _BETA2)
        self._queue: list[Scored] = []
        sample_from(self.network, space, 1, np.random.default_rng(0))  # compiling is not search time

    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors, adam = self.network._asdict(), self._adam
        for kind, parts in {"mean": adam.means, "square": adam.squares, "step": adam.steps}.items():
            tensors |= {f"{name}.{kind}": part for name, part in zip(Network._fields, parts, strict=False)}
        return tensors

    def state(self) -> dict[str, np.ndarray]:
        """The network and its optimiser."""
        return {name: tensor.detach().numpy().copy() for name, tensor in self._tensors().items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        with torch.no_grad():
            for name, tensor in self._tensors().items():
                tensor.copy_(torch.tensor(state[name]))

    def sample(self, count: int) -> Population:
        return sample_from(self.network, self._space, count, self._rng)

    def likelihood(self, expressions: Population) -> tuple[torch.Tensor, torch.Tensor]:
        """Each expression's log-probability, and its entropy with later steps discounted."""
        trace = self._space.trace(expressions)
        steps = trace.priors.shape[1]
        priors = torch.from_numpy(np.maximum(trace.priors, MASKED)).float()
        log_odds = torch.log_softmax(self.network.logits(torch.from_numpy(trace.relatives)) + priors, dim=-1)
        placed = torch.from_numpy(np.arange(steps) < expressions.lengths[:, None])
        tokens = torch.from_numpy(expressions.tokens[:, :steps]).long()
        log_p = (log_odds.gather(2, tokens[..., None])[..., 0] * placed).sum(1)
        entropy = -(log_odds.exp() * log_odds).sum(2) * placed
        return log_p, (entropy * self._settings.entropy_decay ** torch.arange(steps)).sum(1)

    def learn(self, pool: Scored) -> None:
        """One step of Adam towards the best of the pool."""
        if not self._learns:
            return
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
            self._adam.descend(loss, self._settings.learning_rate)
