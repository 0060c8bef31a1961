"""Networks that are equivariant under the left-right mirror, so a sample teaches both sides."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from training.go2.conventions import Mirror

HIDDEN = (128, 128)


class MirroredLinear(nn.Module):
    """A linear layer with f(M_in x) = M_out f(x), for signed permutations M_in and M_out.

    It uses W' = (W + M_out W M_in) / 2 and b' = (b + M_out b) / 2, and exports as a dense layer.
    """

    def __init__(self, inputs: Mirror, outputs: Mirror, gain: float) -> None:
        super().__init__()
        shape = len(outputs.sign), len(inputs.sign)
        self.weight = nn.Parameter(torch.randn(shape) * gain * (2 / shape[1]) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(shape[0]))
        self._rows = torch.tensor(outputs.source)
        self._mirrored = self._rows[:, None] * shape[1] + torch.tensor(inputs.source)
        self._row_signs = torch.tensor(outputs.sign, dtype=torch.float32)
        self._signs = torch.outer(self._row_signs, torch.tensor(inputs.sign, dtype=torch.float32))

    def dense(self) -> tuple[Tensor, Tensor]:
        """The weight and bias in effect: the mean of each and its mirror image."""
        weight = self.weight + self.weight.take(self._mirrored) * self._signs
        return weight / 2, (self.bias + self.bias[self._rows] * self._row_signs) / 2

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(values, *self.dense())


class Perceptron(nn.Module):
    def __init__(self, inputs: Mirror, outputs: Mirror, last_gain: float) -> None:
        super().__init__()
        # A mirror swaps the two halves of a hidden layer, which commutes with the activation.
        hidden = [Mirror(np.roll(np.arange(size), size // 2), np.ones(size)) for size in HIDDEN]
        self.layers = nn.ModuleList(
            MirroredLinear(before, after, last_gain if after is outputs else 1.0)
            for before, after in pairwise([inputs, *hidden, outputs])
        )

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            values = nn.functional.elu(layer(values))
        return last(values)
