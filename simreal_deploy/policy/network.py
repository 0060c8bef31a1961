"""Runs an ONNX network on buffers that are allocated once."""

import contextlib
import functools
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from pydantic import Field

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, one_line, unknown
from simreal_deploy.common.schema import InnerFile, Section
from simreal_deploy.policy.columns import Numbers, numbered, spread

CPU = "CPUExecutionProvider"
_ONNX_TYPES = {"float": "float32", "double": "float64"}  # NumPy shares the other names
WARM_UP_RUNS = 10
WARM_UP_TIME = 1.0  # s, at most


class NetworkSpec(Section):
    file: InnerFile = "policy.onnx"
    output: str | None = None
    """The tensor that holds the action. Unset: the only one that is not recurrent state."""
    state: dict[str, str] = Field(default_factory=dict)
    """Recurrent state, `input: output`, of any type of number."""
    initial: dict[str, Numbers] = Field(default_factory=dict)
    """At reset, the values of a state's input, or of an output that a term reads. Unset: zeros."""


def open_session(
    path: Path, provider: str = "cpu", data: bytes | None = None
) -> onnxruntime.InferenceSession:
    """`provider` is onnxruntime's name for it, or that name's start, such as `cuda`.

    `data` is the file's content, if that has been read.
    """
    available = {
        name.removesuffix("ExecutionProvider").lower(): name
        for name in onnxruntime.get_available_providers()
    }
    chosen = available.get(provider.removesuffix("ExecutionProvider").lower())
    if chosen is None:
        remedy = "or install the onnxruntime build that has it"
        raise InputError(f"{unknown('provider', provider, available)}; {remedy}", file="provider")
    options = onnxruntime.SessionOptions()
    # Further threads spin between ticks, and are slower on networks of this size.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised, and reported below
    try:
        session = onnxruntime.InferenceSession(
            str(path) if data is None else data, options, providers=[chosen]
        )
    except Exception as error:  # onnxruntime's errors share no base class
        problem = f"onnxruntime {onnxruntime.__version__} cannot load it ({one_line(error)[-300:]})"
        raise InputError(f"{problem}; export it again, or upgrade onnxruntime", file=path) from None
    if chosen not in session.get_providers():
        raise InputError(f"{chosen} did not start; check its libraries", file="provider")
    return session


class Sessions:
    """Opens each file once, so that the networks made from it share its weights."""

    def __init__(self, provider: str = "cpu") -> None:
        self.open = functools.cache(functools.partial(open_session, provider=provider))


def _shape(tensor: Any) -> list[int]:
    """Open dimensions, which are batches and sequences, have length one."""
    return [size if isinstance(size, int) else 1 for size in tensor.shape]


def _zeros(tensor: Any, path: Path) -> Singles:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    if not re.fullmatch(r"float(16)?|double|u?int(8|16|32|64)|bool", name):
        problem = f"is a {tensor.type}; export the network in float32"
        raise InputError(problem, file=path, field=tensor.name)
    return np.zeros(_shape(tensor), _ONNX_TYPES.get(name, name))


class Network:
    """Write `inputs`, call `advance`, read `outputs`."""

    def __init__(self, path: Path, spec: NetworkSpec, sessions: Sessions | None = None) -> None:
        self.path = path
        self._session = session = (sessions or Sessions()).open(path)
        self.inputs = {tensor.name: _zeros(tensor, path) for tensor in session.get_inputs()}
        names = [tensor.name for tensor in session.get_outputs()]
        for given, taken in spec.state.items():
            for kind, name, valid in (
                ("input", given, list(self.inputs)),
                ("output", taken, names),
            ):
                if name not in valid:
                    raise InputError(unknown(kind, name, valid), field="state")
        free = [name for name in names if name not in spec.state.values()]
        if spec.output is None and len(free) != 1:
            raise InputError(f"is needed; name the action among {names}", field="output")
        output = spec.output or free[0]
        if output not in names:
            raise InputError(unknown("output", output, names), field="output")

        self.output = output
        """The tensor that holds `action`."""
        try:
            self._all_outputs = dict(zip(names, session.run(names, self.inputs), strict=True))
        except Exception as error:
            problem = f"does not run ({one_line(error)[-300:]}); export it with fixed sizes"
            raise InputError(problem, file=path) from None
        wanted = [output, *spec.state.values()]
        self.outputs: dict[str, Singles] = {name: self._all_outputs[name] for name in wanted}
        self.action = self.outputs[output].reshape(-1)
        self.carried = [(self.inputs[a], self.outputs[b]) for a, b in spec.state.items()]
        """Each recurrent input, with the output that it takes after a run."""
        for name, (before, after) in zip(spec.state, self.carried, strict=True):
            if before.shape != after.shape:
                problem = (
                    f"has shape {before.shape} but its output {after.shape}; pair them correctly"
                )
                raise InputError(problem, field=f"state.{name}")
        self._copies: list[tuple[Floats | Singles, Singles]] = list(self.carried)
        self.published: list[tuple[Floats, Singles]] = []
        """Each place that takes an output after a run, with that output."""
        self._initial = []
        tensors = self._all_outputs | {name: self.inputs[name] for name in spec.state}
        for name, values in spec.initial.items():
            if name not in tensors:
                raise InputError(unknown("state or output", name, tensors), field="initial")
            flat = spread(values, numbered(tensors[name].size), 0.0, f"initial.{name}")
            self._initial.append((tensors[name], flat.reshape(tensors[name].shape)))
        self.run = self._bound()
        self.provider: str = session.get_providers()[0]
        deadline = time.monotonic() + WARM_UP_TIME
        for _ in range(WARM_UP_RUNS):
            if time.monotonic() < deadline:
                self.run()

    def advance(self) -> None:
        """Run, and carry the recurrent state over."""
        self.run()
        for target, output in self._copies:
            target[...] = output

    def output_size(self, name: str) -> int:
        if name not in self._all_outputs:
            raise InputError(unknown("output", name, self._all_outputs))
        return int(self._all_outputs[name].size)

    def publish(self, name: str, target: Floats) -> None:
        """Have `advance` and `reset` copy an output to `target`."""
        self.outputs[name] = self._all_outputs[name]
        self.published.append((target, self.outputs[name].reshape(-1)))
        self._copies = [*self.carried, *self.published]
        self.run = self._bound()

    def fetch(self, names: list[str]) -> list[Singles]:
        """Any of the graph's outputs, for the present inputs."""
        known = [tensor.name for tensor in self._session.get_outputs()]
        for name in names:
            if name not in known:
                raise InputError(unknown("output", name, known))
        return list(self._session.run(names, self.inputs))

    def _bound(self) -> Callable[[], None]:
        if self._session.get_providers() != [CPU]:
            # A device's provider copies a bound input when it is bound, not when it runs.
            return self._run_by_copy
        binding = self._session.io_binding()
        for bind, arrays in (
            (binding.bind_input, self.inputs),
            (binding.bind_output, self.outputs),
        ):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        self._binding = binding
        # The public call's checks, which concern WebGPU, cost a tenth of a small network's run.
        with contextlib.suppress(AttributeError, TypeError):
            direct = functools.partial(
                self._session._sess.run_with_iobinding, binding._iobinding, None
            )
            direct()
            return direct
        return functools.partial(self._session.run_with_iobinding, binding)

    def _run_by_copy(self) -> None:
        results = self._session.run(list(self.outputs), self.inputs)
        for array, result in zip(self.outputs.values(), results, strict=True):
            array[...] = result

    def reset(self) -> None:
        for array in (*self.inputs.values(), *self.outputs.values()):
            array[...] = 0
        for array, values in self._initial:
            array[...] = values
        for target, output in self.published:
            target[...] = output
