"""The set transformer that reads the data, and the LSTM that it derives for a library.

No weight belongs to a column or a token, so one set serves any library and any number of inputs.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.components.dsr.network import Network
from udsr_dsl.formulas.components.pretrained.features import ROWS, Features, describe
from udsr_dsl.formulas.components.pretrained.tokens import Vocabulary, vocabulary_of
from udsr_dsl.formulas.components.pretrained.weights import BLOCKS, WIDTH, Weights
from udsr_dsl.language.bound import BoundSpec

_HEADS = 4
_MOST_COUNTED = 16  # tokens, each of which costs the LSTM a unit
_BOLDNESS = 0.65  # a search scales the logits by this, or a sure policy would fill its batches with repeats
_FAMILIAR_COLUMNS = 16  # with more it is far from what it was trained on, and is trusted less
_SATURATED = 20.0  # the input of a gate that is fully open


class Encoding(NamedTuple):
    tokens: Tensor  # [problem, token, width], with one more token for "none"
    summary: Tensor  # [problem, width]
    counted: Tensor  # the tokens whose odds change once they have been a sibling
    again: Tensor  # [problem, counted]: by what logit, times tanh of how often


class Encoder:
    def __init__(self, weights: Weights, device: torch.device | None = None) -> None:
        self.tensors: Mapping[str, Tensor] = {
            name: torch.tensor(array, device=device) for name, array in sorted(weights.arrays.items())
        }
        self.device = self.tensors["state.bias"].device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _layer(self, name: str, values: Tensor) -> Tensor:
        return functional.linear(values, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"])

    def _perceptron(self, name: str, values: Tensor) -> Tensor:
        return self._layer(f"{name}.out", self._layer(f"{name}.in", values).relu())

    def _columns(self, features: Features) -> Tensor:
        """Each cell learns of its row, and then a few seeds attend to the cells of each column."""
        cells = self._layer("cell", self.tensor(features.cells)).relu()
        rows = self._layer("cell.row", cells.mean(1, keepdim=True))
        cells = (self._layer("cell.in", cells) + rows).relu()
        pooled = self._layer("cell.seeds", cells).mT.softmax(-1) @ cells
        columns = self._perceptron("column", self.tensor(features.columns))
        return columns + self._layer("pooled", pooled.flatten(-2))

    def _block(self, name: str, members: Tensor) -> Tensor:
        heads = self._layer(f"{name}.attend", _normal(members)).unflatten(-1, (3, _HEADS, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        attended = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(-1) @ values
        members = members + self._layer(f"{name}.merge", attended.transpose(1, 2).flatten(-2))
        return members + self._perceptron(name, _normal(members))

    def encode(self, vocabulary: Vocabulary, features: Features) -> Encoding:
        target = self._layer("target", self.tensor(features.target))
        members = torch.cat([self._columns(features), torch.zeros_like(target[:, None])], 1) + target[:, None]
        for block in range(BLOCKS):
            members = self._block(f"block{block}", members)
        members = _normal(members)
        summary, columns = members[:, -1], functional.pad(members[:, :-1], (0, 0, 0, 1))
        kinds = self._layer("token", self.tensor(np.pad(vocabulary.features, ((0, 1), (0, 0)))))
        tokens = kinds + columns[:, self.tensor(np.append(vocabulary.column_of, len(vocabulary.columns)))]
        mixed = self._layer("token.in", tokens) + self._layer("token.data", summary)[:, None]
        tokens = _normal(tokens + self._layer("token.out", mixed.relu()))
        counted = self.tensor(np.flatnonzero(vocabulary.column_of < len(vocabulary.columns)))
        if "again.bias" not in self.tensors or len(counted) > _MOST_COUNTED:
            return Encoding(tokens, summary, counted[:0], tokens[:, :0, 0])
        return Encoding(tokens, summary, counted, self._layer("again", tokens[:, counted])[..., 0])

    def _state(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self._layer("state", summary).chunk(2, -1)
        return hidden.tanh(), cell.contiguous()

    def logits(self, encoding: Encoding, problems: Tensor, relatives: Tensor) -> Tensor:
        """What the `network` of each expression's problem gives along it, as [expression, step, token]."""
        summary = encoding.summary[problems]
        seen = encoding.tokens[problems[:, None, None], relatives].flatten(-2)
        seen = torch.cat([seen, summary[:, None].expand(-1, seen.shape[1], -1)], -1)
        names = ("gates.weight", "recurrence.weight", "gates.bias", "recurrence.bias")
        state = [part[None] for part in self._state(summary)]
        hidden = torch.lstm(seen, state, [self.tensors[n] for n in names], True, 1, 0.0, True, False, True)[0]
        head = self._layer("logits", encoding.tokens[:, :-1])[problems]
        counts = (relatives[..., 1:] == encoding.counted).cumsum(1)
        logits = hidden @ head[..., :-1].mT + head[:, None, :, -1]
        return logits.index_add(2, encoding.counted, counts.tanh() * encoding.again[problems, None])

    def network(self, encoding: Encoding, problem: int) -> Network:
        """One problem's policy as a plain LSTM over one-hot tokens, with weights of its own on the CPU."""
        with torch.no_grad():
            tokens, summary = encoding.tokens[problem], encoding.summary[problem]
            parent, sibling, data = self.tensors["gates.weight"].split(WIDTH, 1)
            head = self._layer("logits", tokens[:-1])
            parts = (
                torch.cat([parent @ tokens.T, sibling @ tokens.T], 1),
                self.tensors["recurrence.weight"],
                self.tensors["gates.bias"] + data @ summary,
                self.tensors["recurrence.bias"],
                head[:, :-1],
                head[:, -1],
                *self._state(summary),
            )
            network = Network(*(part.cpu().clone(memory_format=torch.contiguous_format) for part in parts))
            return _counting(network, encoding.counted.cpu(), encoding.again[problem].cpu())


def _counting(network: Network, counted: Tensor, again: Tensor) -> Network:
    """One more unit for each counted token, whose cell adds up how often that has been the sibling.

    Inputs with like ranges and effects look alike, so no learned unit can remember which of them were used.
    """
    tokens, old = network.head_weight.shape
    new, units = torch.arange(old, old + len(counted)), old + len(counted)
    network = network.widened(units, np.random.default_rng(0))
    biases = network.input_bias.view(4, units)  # of the input gate, forget gate, candidate and output gate
    biases[0, new], biases[1:, new] = -_SATURATED, _SATURATED
    network.input_weight[new, tokens + 1 + counted] = 2 * _SATURATED
    network.head_weight[:, new] = 0
    network.head_weight[counted, new] = again
    return network


def _normal(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


def pretrained_network(weights: Weights, spec: BoundSpec, data: Dataset, rng: np.random.Generator) -> Network:
    vocabulary, encoder = vocabulary_of(spec), Encoder(weights)
    rows = data.take(rng.choice(data.rows, min(data.rows, ROWS), replace=False))
    features = describe(vocabulary.table(rows)[None], rows.target[None])
    network = encoder.network(encoder.encode(vocabulary, features), 0)
    boldness = _BOLDNESS * min(1, _FAMILIAR_COLUMNS / len(vocabulary.columns)) ** 0.5
    network.head_weight.mul_(boldness)
    network.head_bias.mul_(boldness)
    return network
