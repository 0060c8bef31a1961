"""Finds which tensors are observations, state and action, by running the network on the trace."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.inference.refusals import not_from_reset
from simreal_deploy.importers.inference.regression import magnitude, unsaturated
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.policy.network import Network, NetworkSpec
from simreal_deploy.traces.trace import Trace

TOLERANCE = 5e-3  # of the largest action; a GPU's TF32 products are off by about 1e-3
NOISY = 0.1  # of the largest action, on average
MAX_TRIES = 24


@dataclass(frozen=True)
class IdentifiedFile(OnnxFile):
    """A network whose tensors are known by what they do, whatever their names."""

    spec: NetworkSpec = NetworkSpec()  # noqa: RUF009 - it is frozen

    @property
    def state(self) -> dict[str, str]:
        return dict(self.spec.state)

    @property
    def action_output(self) -> str:
        return str(self.spec.output)


class TensorRoles(NamedTuple):
    network: OnnxFile
    columns: dict[str, slice]
    """Each input's part of the trace's observation."""
    action: Floats
    """The trace's actions, before any clip."""


def identify_tensors(file: OnnxFile, trace: Trace) -> TensorRoles:
    """Refuses a network that does not give the trace's actions from its observations."""
    nearest: tuple[Floats, NetworkSpec] | None = None
    for spec in itertools.islice(_specs(file, trace), MAX_TRIES):
        sizes = {name: count for name, count in file.inputs.items() if name not in spec.state}
        ends = itertools.accumulate(sizes.values())
        columns = {n: slice(end - sizes[n], end) for n, end in zip(sizes, ends, strict=True)}
        output = run_network(Network(file.path, spec), columns, trace)
        action = trace.action if trace.capture else _unclipped(trace.action, output)
        errors = np.nan_to_num(np.abs(output - action), nan=np.inf).max(axis=1)
        # A captured script ran the network with its noise, which a bundle leaves out.
        is_mean = trace.capture and file.noise and errors.mean() <= NOISY * magnitude(action)
        if is_mean or errors.max() <= TOLERANCE * magnitude(action):
            known = {field.name: getattr(file, field.name) for field in fields(OnnxFile)}
            return TensorRoles(IdentifiedFile(**known, spec=spec), columns, action)
        if nearest is None or errors.mean() < nearest[0].mean():
            nearest = errors, spec
    if nearest is None:
        raise _size_error(file, trace)
    errors, spec = nearest
    if spec.state and errors[-trace.ticks // 10 :].max() < 0.1 * errors[:3].max():
        raise not_from_reset(trace, "action", "the network's state was not zero at the first tick")
    problem = (
        f"is not what {file.path.name} gives for `observation` (off by {errors.max():.2g} at tick "
        f"{errors.argmax()}); log this network's very input, after any normaliser outside it, and "
        "its output of the same tick, with no exploration noise"
    )
    raise InputError(problem, file=trace.path, field="action")


def _specs(file: OnnxFile, trace: Trace) -> Iterator[NetworkSpec]:
    for state in _states(file, trace.observation.shape[1]):
        for name, count in file.outputs.items():
            if count == trace.action.shape[1] and name not in state.values():
                yield NetworkSpec(output=name, state=state, noise=file.noise)


def _states(file: OnnxFile, observed: int) -> Iterator[dict[str, str]]:
    """Ways to feed back outputs, so that the trace's observation fills the other inputs."""
    hidden = sum(file.inputs.values()) - observed
    if sum(file.inputs[name] for name in file.state) == hidden:
        yield file.state
        return
    names = [name for name, count in file.inputs.items() if count in file.outputs.values()][:8]
    for count in range(min(len(names), len(file.inputs) - 1) + 1):
        for given in itertools.combinations(names, count):
            if sum(file.inputs[name] for name in given) == hidden:
                alike = [[o for o, n in file.outputs.items() if n == file.inputs[g]] for g in given]
                for taken in itertools.product(*alike):
                    if len(set(taken)) == count:
                        yield dict(zip(given, taken, strict=True))


def run_network(network: Network, columns: dict[str, slice], trace: Trace) -> Floats:
    network.reset()
    output = np.zeros((trace.ticks, network.action.size))
    for tick, row in enumerate(trace.observation):
        for name, where in columns.items():
            network.inputs[name][:] = row[where]
        network.advance()
        output[tick] = network.action
    return output


def _unclipped(logged: Floats, output: Floats) -> Floats:
    """Some scripts can only log an action after its clip; the network tells what it was."""
    beyond = np.abs(output) > np.abs(logged) + 1e-4 * magnitude(logged)
    return np.where(beyond & ~unsaturated(logged) & (output * logged > 0), output, logged)


def _size_error(file: OnnxFile, trace: Trace) -> InputError:
    key = "observation"
    verb = "takes"
    tensors = file.inputs
    remedy = "log its inputs end to end in that order, without the recurrent state"
    if trace.action.shape[1] not in file.outputs.values():
        key = "action"
        verb = "gives"
        tensors = file.outputs
        remedy = "log its whole output"
    sizes = ", ".join(f"{name} ({count})" for name, count in tensors.items())
    problem = f"has {getattr(trace, key).shape[1]} columns, but {file.path.name} {verb} {sizes}"
    return InputError(f"{problem}; {remedy}", file=trace.path, field=key)
