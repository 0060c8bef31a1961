"""Sorts out the networks of a tick: which is the policy, which feed it, and what is their state."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.capture.recording import Recording
from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.regression import is_constant, unexplained_variance

MAX_MISFIT = 0.3  # of the targets' variance
Tensor = tuple[str, str]
"""A network, and the name of an input or output."""


class Chain(NamedTuple):
    action: Tensor
    inputs: list[Tensor]
    """The policy's and then each encoder's, without recurrent state."""

    @classmethod
    def of(cls, recording: Recording, driven: Floats) -> "Chain":
        """`driven` is (ticks, joints): the targets, or anything that follows the action."""
        inputs = recording.tensors("input")
        outputs = recording.tensors("output")

        networks = list(dict.fromkeys(network for network, _ in inputs))
        driven = driven[:, ~is_constant(driven)]

        def rank(tensor: Tensor) -> tuple[float, int]:
            """While a script ignores its policy, nothing fits, and the last network is taken."""
            misfits = unexplained_variance(driven, outputs[tensor]).min(axis=1)
            misfit = float(misfits.mean()) if misfits.size else 1.0
            return round(min(misfit, MAX_MISFIT), 6), -networks.index(tensor[0])

        action = min(outputs, key=rank)

        def observed(network: str) -> list[Tensor]:
            others = [rows for key, rows in outputs.items() if key[0] == network and key != action]
            return [
                key
                for key, rows in inputs.items()
                if key[0] == network and not any(_equal(rows[1:], each[:-1]) for each in others)
            ]

        own = observed(action[0])
        encoders: list[Tensor] = []
        for network in reversed(networks[: networks.index(action[0])]):
            given = [rows for key, rows in outputs.items() if key[0] == network]
            if not Path(network).is_file() and len(own) == 1 and _equal(inputs[own[0]], given[0]):
                own = observed(network)  # such as a normaliser, which an export has inside
                continue
            later = np.hstack([inputs[key] for key in own + encoders])
            if (unexplained_variance(np.hstack(given), later) < 1e-9).any():
                encoders[:0] = observed(network)
        return cls(action, own + encoders)

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys(network for network, _ in self.inputs))

    @property
    def encoders(self) -> list[str]:
        return self.networks[1:]

    def observation(self, recording: Recording) -> Floats:
        inputs = recording.tensors("input")
        return np.hstack([inputs[key] for key in self.inputs])

    def address(self, recording: Recording, column: int) -> tuple[str, str, int, int]:
        """A column's network and input, that input's size, and the column's place in it."""
        inputs = recording.tensors("input")
        for key in self.inputs:
            if column < (size := inputs[key].shape[1]):
                break
            column -= size
        return *key, size, column


def _equal(a: Floats, b: Floats) -> bool:
    return a.shape == b.shape and not is_constant(a).all() and np.allclose(a, b, atol=1e-6)
