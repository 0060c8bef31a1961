"""Changes a graph's batch size. ONNX does not say which axis that is, so each guess is tested."""

import contextlib
import copy
import itertools
from collections.abc import Callable

import numpy as np
from onnx import ModelProto
from onnxruntime import InferenceSession

from simreal_deploy.common.errors import InputError
from simreal_deploy.policy import graph_edits
from simreal_deploy.policy.session import (
    Block,
    Tensor,
    Tensors,
    close,
    random_like,
    run_once,
)

PROBES = 4  # blocks of random inputs on which a wider graph must agree
Opener = Callable[[ModelProto], InferenceSession]


def narrowed(model: ModelProto, inputs: Tensors, size: int, opener: Opener) -> ModelProto | None:
    """For one robot, if that gives what the first and last of a fixed batch of `size` are given."""

    def without_noise(graph: ModelProto) -> InferenceSession:
        graph = copy.deepcopy(graph)
        graph_edits.remove_noise(graph)
        return opener(graph)

    probe = random_like(inputs, np.random.default_rng(0))
    for batch_second in (False, True):
        robots = {at: _member(probe, size, at, batch_second) for at in (0, size - 1)}
        single = copy.deepcopy(model)
        graph_edits.set_input_shapes(single, {name: each.shape for name, each in robots[0].items()})
        graph_edits.resize_reshapes(single, size, 1)
        with contextlib.suppress(InputError):
            together = run_once(without_noise(model), probe)
            session = without_noise(single)
            if all(
                close(run_once(session, own), _member(together, size, at, batch_second))
                for at, own in robots.items()
            ):
                return single
    return None


def _member(tensors: Tensors, size: int, at: int, batch_second: bool) -> dict[str, Tensor]:
    """One robot's part of each tensor that has the batch."""
    parts = dict(tensors)
    for name, array in tensors.items():
        axis = int(batch_second and array.ndim == 3 and array.shape[1] == size)
        if array.ndim and array.shape[axis] == size:
            parts[name] = array.take([at], axis)
    return parts


def widened(
    model: ModelProto, inputs: Tensors, outputs: Tensors, rows: int, opener: Opener
) -> Block | None:
    """For so many robots, if each gets these outputs as it would alone, to the last bit."""
    shapes = [{name: each.shape for name, each in ends.items()} for ends in (inputs, outputs)]
    single = opener(model)
    for resized, batch_second in itertools.product((False, True), repeat=2):
        wide = copy.deepcopy(model)
        if resized:
            graph_edits.resize_reshapes(wide, 1, rows)
        graph_edits.give_rows(wide, shapes[0], shapes[1], rows, batch_second)
        with contextlib.suppress(InputError):
            block = Block(opener(wide), rows, graph_edits.ROWS)
            if _agrees(block, single, inputs, outputs):
                return block
    return None


def _agrees(block: Block, single: InferenceSession, inputs: Tensors, outputs: Tensors) -> bool:
    random = np.random.default_rng(0)
    for _ in range(PROBES):
        robots = [random_like(inputs, random) for _ in range(block.rows)]
        alone = [run_once(single, own) for own in robots]
        together = run_once(block.session, {n + block.suffix: _rows(robots, n) for n in inputs})
        if not all(np.array_equal(together[n + block.suffix], _rows(alone, n)) for n in outputs):
            return False
    return True


def _rows(robots: list[dict[str, Tensor]], name: str) -> Tensor:
    return np.stack([tensors[name].ravel() for tensors in robots])
