"""Turns a TorchScript module into a graph whose memory is explicit. Only this file needs torch.

Exporters keep a recurrent policy's state in the module's own tensors, which an ONNX export would
freeze. So one call is recorded, operation by operation, and played back as a plain function of
the observation and that state.
"""

import inspect
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError

OPSET = 17
MAX_OBSERVATION = 4096  # sizes that are tried where no weight's shape gives it away
_STATE_NAMES = {"hidden_state": "h", "cell_state": "c"}  # as rsl_rl's ONNX files have them


def _load(path: Path) -> Any:
    return torch.jit.load(str(path), map_location="cpu").eval()


def _results(result: Any, every: bool) -> list[Any]:
    """Every tensor that it returns, if a trace will tell the action; otherwise the only one."""
    if not isinstance(result, torch.Tensor) and not every:
        raise InputError("it returns more than the action, which a capture would tell apart")
    return _leaves(result)


def run(path: Path, inputs: list[Floats]) -> list[Floats]:
    """The first output of a freshly loaded module, one a tick. Each input has a row a tick."""
    module = _load(path)
    with torch.no_grad():
        ticks = zip(*(torch.from_numpy(each).float() for each in inputs), strict=True)
        return [np.array(_leaves(module(*rows))[0].reshape(-1).tolist()) for rows in ticks]


def _tensors(module: Any) -> dict[tuple[str, str], Any]:
    """Each tensor that `forward` touches, buffer or not, by its owner's path and its name."""
    graph = module.inlined_graph  # its nodes live only as long as it does
    names = dict.fromkeys(node.s("name") for node in graph.findAllNodes("prim::GetAttr"))
    return {
        (path, name): value
        for path, owner in module.named_modules()
        for name in names
        if isinstance(value := getattr(owner, name, None), torch.Tensor)
    }


def _shapes(module: Any, size: int | None) -> Iterator[tuple[int, ...]]:
    widths = sorted({each.shape[-1] for each in _tensors(module).values() if each.dim()})
    # One value would pass through any normaliser, by broadcasting, so it comes last.
    likely = ([size] if size else []) + [width for width in widths if width > 1]
    for width in itertools.chain(likely, range(2, MAX_OBSERVATION), [1]):
        yield (1, width or 1)


def _observation(module: Any, size: int | None) -> Any:
    """A value that the module accepts. The file does not state its size."""
    if len(module.forward.schema.arguments) != 2:
        raise InputError("it takes more than the observation")
    for shape in _shapes(module, size):
        observation = torch.linspace(0.1, 0.9, shape[-1]).reshape(shape)
        try:
            module(observation.clone())
        except (RuntimeError, torch.jit.Error):
            continue
        return observation
    raise InputError(f"it accepts no observation of up to {MAX_OBSERVATION} values")


class _Tape(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple[Any, Any, Any, Any]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        self.steps.append((op, args, kwargs or {}, result))
        return result


def _leaves(nested: Any) -> list[Any]:
    return [each for each in tree_flatten(nested)[0] if isinstance(each, torch.Tensor)]


class _Playback(torch.nn.Module):  # type: ignore[misc]
    """One recorded call. Its state is counted from the file's own, so that zeros reset it."""

    def __init__(
        self, module: Any, given: list[Any], state: dict[tuple[str, str], Any], every: bool
    ) -> None:
        super().__init__()
        self._starts = [start if start.any() else None for start in state.values()]
        before = _tensors(module)
        self._inputs = [*(each.clone() for each in given), *(before[key] for key in state)]
        # In this mode an LSTM reaches the tape whole, and becomes one ONNX node.
        with torch.inference_mode(), _Tape() as tape:
            results = _results(module(*self._inputs[: len(given)]), every)
        after = _tensors(module)
        self._steps = tape.steps
        self.result_count = len(results)
        self._outputs = [*results, *(after[key] for key in state)]
        # The weights are among these; the rest are replaced as the playback computes them.
        self._recorded = {id(each): each.detach().clone() for each in _leaves(tape.steps)}

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        count = len(inputs) - len(self._starts)
        pairs = zip(inputs[count:], self._starts, strict=True)
        given = [
            *inputs[:count],
            *(each if start is None else each + start for each, start in pairs),
        ]
        live = self._recorded | dict(zip(map(id, self._inputs), given, strict=True))
        same: dict[int, int] = {}  # a slice such as `state[:]`, and the tensor that it is all of

        def key(tensor: Any) -> int:
            return same.get(id(tensor), id(tensor))

        def now(value: Any) -> Any:
            return live[key(value)] if isinstance(value, torch.Tensor) else value

        for op, args, kwargs, recorded in self._steps:
            if op is torch.ops.aten.slice.Tensor and _shape(recorded) == _shape(args[0]):
                same[id(recorded)] = key(args[0])
                continue
            whole = op is torch.ops.aten.copy_.default and _shape(args[0]) == _shape(args[1])
            if whole and key(args[0]) in map(id, self._inputs):
                result = now(args[1])
            elif op is torch.ops.aten.index_put_.default and not any(args[3:]):
                result = _put(*tree_map(now, args[:3]))
            else:
                result = op(*tree_map(now, args), **tree_map(now, kwargs))
            live.update(zip(map(key, _leaves(recorded)), _leaves(result), strict=True))
        outputs = list(map(now, self._outputs))
        pairs = zip(outputs[self.result_count :], self._starts, strict=True)
        return *outputs[: self.result_count], *(
            end if start is None else end - start for end, start in pairs
        )


def _put(target: Any, indices: Any, values: Any) -> Any:
    """`target[:, indices] = values`, of which the exporter makes an invalid graph."""
    numbered = torch.arange(int(target.numel())).reshape(_shape(target))
    places = torch.ops.aten.index.Tensor(numbered, indices)
    flat = target.reshape(-1).scatter(0, places.reshape(-1), values.expand_as(places).reshape(-1))
    return flat.reshape(_shape(target))


def _shape(tensor: Any) -> tuple[int, ...]:
    return tuple(map(int, tensor.shape))


def export(
    path: Path, output: Path, size: int | None, shapes: Sequence[tuple[int, ...]] = ()
) -> dict[str, tuple[int, ...]]:
    """Write the ONNX file, and return its inputs' shapes. `shapes` are those that a capture saw."""
    with torch.no_grad(), torch.jit.optimized_execution(False):
        probe = _load(path)
        starts = {key: value.detach().clone() for key, value in _tensors(probe).items()}
        given = [torch.linspace(0.1, 0.9, math.prod(each)).reshape(each) for each in shapes]
        given = given or [_observation(probe, size)]
        for factor in (-1.0, 0.5):
            probe(*(factor * each for each in given))
        changed = (key for key, value in _tensors(probe).items() if not value.equal(starts[key]))
        state = {key: starts[key] for key in changed}
        playback = _Playback(_load(path), given, state, every=bool(shapes))
        inputs = ["obs", *(f"obs_{at}" for at in range(1, len(given)))]
        outputs = ["actions", *(f"output_{at}" for at in range(1, playback.result_count))]
        names = [
            f"{owner}.{name}" if owner else _STATE_NAMES.get(name, name) for owner, name in state
        ]
        _write(
            playback,
            (*given, *map(torch.zeros_like, state.values())),
            output,
            [*inputs, *(f"{name}_in" for name in names)],
            [*outputs, *(f"{name}_out" for name in names)],
        )
    return dict(zip(inputs, map(_shape, given), strict=True))


def export_function(
    path: Path, output: Path, ticks: list[dict[str, Any]], outputs: list[str]
) -> list[list[Floats]]:
    """Write the ONNX file of a module without memory, and give its results for these inputs."""
    module = _load(path)
    arguments = [tuple(torch.tensor(each) for each in tick.values()) for tick in ticks]
    with torch.no_grad():
        _write(_load(path), arguments[0], output, list(ticks[0]), outputs)
        results = [_leaves(module(*each)) for each in arguments]
    return [[np.array(each.reshape(-1).tolist(), float) for each in tick] for tick in results]


def _write(module: Any, arguments: Any, path: Path, inputs: list[str], outputs: list[str]) -> None:
    # Newer releases default to an exporter that needs further packages.
    tracing = (
        {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    )
    torch.onnx.export(
        module,
        arguments,
        str(path),
        input_names=inputs,
        output_names=outputs,
        opset_version=OPSET,
        **tracing,
    )
