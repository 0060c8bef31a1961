"""Watches the calls of networks: onnxruntime sessions, TorchScript and plain torch modules."""

from __future__ import annotations

import functools
import os
import threading
from pathlib import Path
from typing import Any, Callable

import numpy as np


def flat(value: Any) -> Any:
    """A copy, from an array, a list or a tensor on any device."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    return np.array(value, dtype=np.float64).reshape(-1)


def _shifted(value: Any, offsets: Any) -> Any:
    """A new array or tensor, as the script may keep its history in the old one."""
    if hasattr(value, "new_tensor"):
        return value + value.new_tensor(offsets).reshape(value.shape)
    array = np.asarray(value)
    return (array + offsets.reshape(array.shape)).astype(array.dtype)


def _tensors(nested: Any) -> list[Any]:
    if isinstance(nested, dict):
        nested = list(nested.values())
    if isinstance(nested, (tuple, list)):
        return [tensor for each in nested for tensor in _tensors(each)]
    return [nested] if hasattr(nested, "detach") else []


class Networks:
    """A network is known by its file, or else by its class."""

    def __init__(
        self,
        before: Callable[[str], dict[str, Any]],
        after: Callable[[str, dict[str, Any], dict[str, Any]], None],
    ) -> None:
        """`before` gives offsets to add, by input. `after` takes the inputs and the outputs."""
        self._before = before
        self._after = after
        self._local = threading.local()
        self.shapes: dict[str, list[list[int]]] = {}
        """Of each network's inputs."""

    def watch_onnxruntime(self, onnxruntime: Any) -> None:
        kind = onnxruntime.InferenceSession
        run = kind.run

        @functools.wraps(run)
        def watched(
            session: Any, output_names: Any, input_feed: Any, *more: Any, **keys: Any
        ) -> Any:
            path = getattr(session, "_model_path", None)
            name = (
                str(Path(path).absolute())
                if path
                else f"session of {len(session._model_bytes)} bytes"
            )
            order = [each.name for each in session.get_inputs() if each.name in input_feed]
            names = output_names or [each.name for each in session.get_outputs()]
            return self._call(
                name,
                {key: input_feed[key] for key in order},
                lambda feed: run(session, output_names, {**input_feed, **feed}, *more, **keys),
                lambda results: dict(zip(names, results)),
            )

        kind.run = watched

    def watch_torch(self, torch: Any) -> None:
        files: list[tuple[Any, str]] = []
        load = torch.jit.load
        call_method = torch._C.ScriptMethod.__call__
        call_module = torch.nn.Module.__call__

        @functools.wraps(load)
        def watched_load(f: Any, *more: Any, **keys: Any) -> Any:
            module = load(f, *more, **keys)
            if isinstance(f, (str, os.PathLike)):
                files.append((module._c, str(Path(f).absolute())))
            return module

        def watched_method(method: Any, *args: Any, **keys: Any) -> Any:
            owner = getattr(method, "owner", None)
            known = (path for module, path in files if owner is None or module == owner)
            name = next(known, "TorchScript module")
            return self._call_torch(name, functools.partial(call_method, method), args, keys)

        def watched_module(module: Any, *args: Any, **keys: Any) -> Any:
            call = functools.partial(call_module, module)
            if isinstance(module, torch.jit.ScriptModule):
                return call(*args, **keys)
            count = sum(weights.numel() for weights in module.parameters())
            return self._call_torch(f"{type(module).__name__} of {count} weights", call, args, keys)

        torch.jit.load = watched_load
        torch._C.ScriptMethod.__call__ = watched_method
        torch.nn.Module.__call__ = watched_module

    def _call_torch(self, name: str, call: Any, args: Any, keys: dict[str, Any]) -> Any:
        given = {**{str(place): value for place, value in enumerate(args)}, **keys}
        tensors = {key: value for key, value in given.items() if hasattr(value, "detach")}
        if not tensors:  # such as reset()
            return call(*args, **keys)
        for key, value in given.items():  # such as an LSTM's (h, c)
            if key not in tensors:
                tensors.update({f"{key}.{at}": each for at, each in enumerate(_tensors(value))})

        def run(feed: dict[str, Any]) -> Any:
            now = {**given, **feed}
            return call(*(now[str(at)] for at in range(len(args))), **{k: now[k] for k in keys})

        return self._call(
            name, tensors, run, lambda result: {str(n): t for n, t in enumerate(_tensors(result))}
        )

    def _call(self, name: str, inputs: dict[str, Any], run: Any, outputs_of: Any) -> Any:
        if getattr(self._local, "inside", False):  # a layer of a network that is being watched
            return run(inputs)
        for key, offsets in self._before(name).items():
            inputs[key] = _shifted(inputs[key], offsets)
        seen = {key: flat(value) for key, value in inputs.items()}
        self.shapes[name] = [list(np.shape(value)) for value in inputs.values()]
        self._local.inside = True
        try:
            result = run(inputs)
        finally:
            self._local.inside = False
        self._after(name, seen, {key: flat(value) for key, value in outputs_of(result).items()})
        return result
