"""Opens an ONNX file with onnxruntime, and runs it on buffers that are allocated once."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from simreal_deploy.common.errors import InputError, one_line, unknown

CPU = "CPUExecutionProvider"
_ONNX_TYPES = {"float": "float32", "double": "float64"}  # NumPy shares the other names

Tensor = NDArray[Any]
Tensors = Mapping[str, Tensor]


class Block(NamedTuple):
    """A session that runs so many robots at once."""

    session: InferenceSession
    rows: int
    suffix: str = ""
    """After the name of each tensor. With several rows, each tensor is (rows, values)."""


def open_session(path: Path, provider: str = "cpu", data: bytes | None = None) -> InferenceSession:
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
        session = InferenceSession(str(path) if data is None else data, options, providers=[chosen])
    except Exception as error:  # onnxruntime's errors share no base class
        problem = f"onnxruntime {onnxruntime.__version__} cannot load it ({one_line(error)[-300:]})"
        raise InputError(f"{problem}; export it again, or upgrade onnxruntime", file=path) from None
    if chosen not in session.get_providers():
        raise InputError(f"{chosen} did not start; check its libraries", file="provider")
    return session


def zero_inputs(session: InferenceSession) -> dict[str, Tensor]:
    """Open dimensions, which are batches and sequences, have length one."""
    inputs = {}
    for tensor in session.get_inputs():
        kind = tensor.type.removeprefix("tensor(").removesuffix(")")
        if not re.fullmatch(r"float(16)?|double|u?int(8|16|32|64)|bool", kind):
            problem = f"is a {tensor.type}; export the network in float32"
            raise InputError(problem, field=tensor.name)
        shape = [size if isinstance(size, int) else 1 for size in tensor.shape]
        inputs[tensor.name] = np.zeros(shape, _ONNX_TYPES.get(kind, kind))
    return inputs


def random_like(inputs: Tensors, random: np.random.Generator) -> dict[str, Tensor]:
    """Inputs on which to compare two runs. Integers, which count or index, are 0 or 1."""
    return {
        name: np.asarray(
            random.normal(size=each.shape)
            if each.dtype.kind == "f"
            else random.integers(2, size=each.shape),
            each.dtype,
        )
        for name, each in inputs.items()
    }


def run_once(session: InferenceSession, inputs: Tensors) -> dict[str, Tensor]:
    """Every output, by name."""
    try:
        results = session.run(None, dict(inputs))
    except Exception as error:  # onnxruntime's errors share no base class
        problem = f"does not run ({one_line(error)[-300:]}); export it with fixed sizes"
        raise InputError(problem) from None
    names = [tensor.name for tensor in session.get_outputs()]
    return {name: np.asarray(result) for name, result in zip(names, results, strict=True)}


def close(ours: Tensors, theirs: Tensors) -> bool:
    """Whether ours equal theirs but for rounding, which on a GPU varies from run to run."""
    return all(
        array.shape == theirs[name].shape
        and np.allclose(array, theirs[name], rtol=2e-5, atol=2e-5, equal_nan=True)
        for name, array in ours.items()
    )


def bind(session: InferenceSession, inputs: Tensors, outputs: Tensors) -> Callable[[], None]:
    """A call that runs the session from these contiguous arrays into those. Keep them alive."""

    def run_by_copy() -> None:
        results = session.run(list(outputs), dict(inputs))
        for array, result in zip(outputs.values(), results, strict=True):
            array[...] = result

    # A device's provider copies a bound input when it is bound, not when it runs.
    if session.get_providers() != [CPU]:
        return run_by_copy
    binding = session.io_binding()
    for attach, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in arrays.items():
            attach(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
    # The public call's checks, which concern WebGPU, cost a tenth of a small network's run.
    with contextlib.suppress(AttributeError, TypeError):
        direct = functools.partial(session._sess.run_with_iobinding, binding._iobinding, None)
        direct()
        return direct
    return functools.partial(session.run_with_iobinding, binding)
