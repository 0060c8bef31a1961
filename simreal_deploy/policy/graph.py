"""An ONNX file, made fit to run for one robot, or for a block of them."""

import contextlib
import functools
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from onnxruntime import InferenceSession

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.memory_limit import require_bounded
from simreal_deploy.policy.session import (
    CPU,
    Block,
    Tensor,
    close,
    open_session,
    random_like,
    run_once,
    zero_inputs,
)

if TYPE_CHECKING:
    from onnx import ModelProto

# Robots in one run. A whole number of SIMD registers, so that each row meets the same arithmetic.
BLOCK = 16
REPEATS = 16  # runs in which a draw must show; those of a small dropout are often alike
_DRAWS = (b"Random", b"Dropout", b"Bernoulli", b"Multinomial")  # how such operators are named
MAX_BLOCK_FILE = 64 << 20  # bytes; a larger network would be copied at more cost than gain


class Graph:
    """The exporter's batch size, fixed or only declared, is taken out.

    The modules that edit a graph are imported late: onnx loads slowly, and few graphs need it.
    """

    def __init__(
        self, path: Path, provider: str = "cpu", mean: bool = False, whole: int | None = None
    ) -> None:
        """With `mean`, its Gaussian noise is left out. An output of `whole` values is no batch."""
        self.path = path
        self._provider = provider
        self._mean = mean
        self._blocks: dict[frozenset[str], Block] = {}
        self._edited: ModelProto | None = None
        with located(path):
            require_bounded(path)
            self._adopt(open_session(path, provider))
            declared = {tensor.name: tensor.shape for tensor in self.session.get_outputs()}
            if mean or any(_misdeclared(declared[n], a) for n, a in self.outputs.items()):
                self._adopt(self._open(self._model()))
            if whole not in [array.size for array in self.outputs.values()]:
                self._take_out_batch()

    def _adopt(self, session: InferenceSession) -> None:
        self.session = session
        self.inputs = zero_inputs(session)
        """Zeros of each input's shape and type."""
        self.outputs = run_once(session, self.inputs)

    def _model(self) -> "ModelProto":
        from simreal_deploy.policy import graph_edits

        model = self._edited or graph_edits.load(self.path)
        if self._mean:
            graph_edits.remove_noise(model)
        return model

    def _open(self, model: "ModelProto") -> InferenceSession:
        return open_session(self.path, self._provider, model.SerializeToString())

    @property
    def fixed_batch(self) -> int:
        """The size of what looks like a fixed batch and is still in the graph; otherwise 1."""
        first = next(iter(self.inputs.values()), np.zeros(1))
        size = first.shape[0] if first.ndim > 1 else 1
        has_it = [array.ndim > 1 and array.shape[0] == size for array in self.outputs.values()]
        return size if any(has_it) else 1

    def _take_out_batch(self) -> None:
        if (size := self.fixed_batch) > 1:
            from simreal_deploy.policy.rebatch import narrowed

            if model := narrowed(self._model(), self.inputs, size, self._open):
                self._edited = model
                self._adopt(self._open(model))

    def draws_at_random(self, outputs: Collection[str]) -> bool:
        """Whether any of these outputs differs between runs on the same inputs."""
        content = self.path.read_bytes()
        if not any(word in content for word in _DRAWS):
            return False
        for inputs in (self.inputs, random_like(self.inputs, np.random.default_rng(0))):
            with contextlib.suppress(InputError):  # an input may be an index
                first = run_once(self.session, inputs)
                wanted = {name: first[name] for name in outputs}
                if not all(close(wanted, run_once(self.session, inputs)) for _ in range(REPEATS)):
                    return True
        return False

    def block(self, outputs: Collection[str]) -> Block:
        """For `BLOCK` robots if that gives these outputs to the last bit; otherwise for one."""
        key = frozenset(outputs)
        if key not in self._blocks:
            from simreal_deploy.policy.rebatch import widened

            block = None
            if self.session.get_providers() == [CPU] and self.path.stat().st_size < MAX_BLOCK_FILE:
                wanted = {name: self.outputs[name] for name in outputs}
                block = widened(self._model(), self.inputs, wanted, BLOCK, self._open)
            self._blocks[key] = block or Block(self.session, 1)
        return self._blocks[key]


class Graphs:
    """Opens each file once, so that the networks made from it share its weights."""

    def __init__(self, provider: str = "cpu") -> None:
        self.open = functools.cache(functools.partial(Graph, provider=provider))


def _misdeclared(declared: list[object], actual: Tensor) -> bool:
    return bool(declared) and (
        len(declared) != actual.ndim
        or any(isinstance(a, int) and a != b for a, b in zip(declared, actual.shape, strict=True))
    )
