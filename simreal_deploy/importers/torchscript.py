"""Converts a TorchScript file to ONNX, and checks the result against the original."""

import contextlib
import importlib.util
import io
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.errors import InputError, SimrealError, located, one_line
from simreal_deploy.common.unpack_limit import UnpackLimit
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.policy.network import Network, NetworkSpec
from simreal_deploy.policy.session import open_session, run_once

Shapes = Sequence[tuple[int, ...]]
CHECKED_TICKS = 20
TOLERANCE = 1e-4  # of the largest action, or of 1; rounding alone gives about 1e-6
Ports = dict[str, tuple[list[int], str]]
"""The shape and the type of each input, by its name."""


def is_torchscript(path: Path) -> bool:
    """By the archive's list of contents."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def convert(
    path: Path, output: Path, size: int | None, notify: Callable[[str], None], shapes: Shapes = ()
) -> None:
    """`size` is the observation's, where the export states it. A capture gives all `shapes`."""
    _checked(path, lambda: _convert(path, output, size, shapes), notify)


def convert_function(
    path: Path, output: Path, inputs: Ports, outputs: list[str], notify: Callable[[str], None]
) -> None:
    """A module without memory, whose tensors have stated names and may hold integers."""
    _checked(path, lambda: _convert_function(path, output, inputs, outputs), notify)


def _checked(path: Path, conversion: Callable[[], float], notify: Callable[[str], None]) -> None:
    """`conversion` gives the largest relative difference from the original."""
    if not path.is_file():
        raise InputError("does not exist; check the path", file=path)
    if not is_torchscript(path):
        raise InputError(
            "is cut short or not TorchScript; copy it again (git lfs pull?)", file=path
        )
    with located(path), zipfile.ZipFile(path) as archive:
        limit = UnpackLimit(path.stat().st_size, "save it again with torch.jit.save")
        limit.spend(sum(entry.file_size for entry in archive.infolist()))
    if importlib.util.find_spec("torch") is None:
        problem = (
            "is TorchScript, and converting it needs torch; run `pip install torch` here (the "
            "robot needs none), or give an ONNX export as --network"
        )
        raise InputError(problem, file=path)
    notify(f"converting {path} runs the TorchScript code in it; import only files that you trust")
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            error = conversion()
    except Exception as failure:  # torch's errors share no base class
        # TorchScript puts its own traceback first, and the cause on the last line.
        lines = str(failure).strip().splitlines() or [type(failure).__name__]
        cause = one_line(failure) if isinstance(failure, SimrealError) else lines[-1]
        problem = f"cannot be converted ({cause[:200]}); give an ONNX export as --network"
        raise InputError(problem, file=path) from None
    if not error <= TOLERANCE:
        problem = (
            f"differs from its conversion by {error:.2g}, so it counts, branches or draws at "
            "random; give an ONNX export as --network"
        )
        raise InputError(problem, file=path)
    notify(f"the conversion matches it to {error:.1e} over {CHECKED_TICKS} ticks")


def _convert(path: Path, output: Path, size: int | None, shapes: Shapes) -> float:
    """The largest relative difference between the two, over a run of random observations."""
    from simreal_deploy.importers import torch_export

    inputs = torch_export.export(path, output, size, shapes)
    # From small values to large ones, so that a branch on their size is likely to show.
    spreads = np.geomspace(0.03, 3.0, CHECKED_TICKS)
    random = np.random.default_rng(0)
    rows = [(random.normal(size=(CHECKED_TICKS, *each)).T * spreads).T for each in inputs.values()]
    network = Network(output, NetworkSpec(output="actions", state=OnnxFile.read(output).state))
    errors = []
    for tick, wanted in enumerate(torch_export.run(path, rows)):
        for name, values in zip(inputs, rows, strict=True):
            network.inputs[name][...] = values[tick].ravel()
        network.advance()
        errors.append(np.abs(network.action - wanted).max() / max(1.0, np.abs(wanted).max()))
    return float(np.max(errors))


def _convert_function(path: Path, output: Path, inputs: Ports, outputs: list[str]) -> float:
    from simreal_deploy.importers import torch_export

    random = np.random.default_rng(0)
    ticks = [
        {name: random.normal(size=shape).astype(dtype) for name, (shape, dtype) in inputs.items()}
        for _ in range(CHECKED_TICKS)
    ]
    results = torch_export.export_function(path, output, ticks, outputs)
    session = open_session(output)
    errors = []
    for tick, wanted in zip(ticks, results, strict=True):
        got = run_once(session, {each.name: tick[each.name] for each in session.get_inputs()})
        for name, right in zip(outputs, wanted, strict=True):
            errors.append(np.abs(got[name].ravel() - right).max() / max(1.0, np.abs(right).max()))
    return float(np.max(errors))
