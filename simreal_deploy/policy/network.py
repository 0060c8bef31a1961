"""Runs a network from tick to tick, for one robot or a batch."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import InnerFile, Section
from simreal_deploy.policy.columns import Numbers, numbered, spread
from simreal_deploy.policy.graph import BLOCK, Graphs
from simreal_deploy.policy.session import Tensor, Tensors, bind, run_once

WARM_UP_RUNS = 10
WARM_UP_TIME = 0.3  # s, after which no further run begins


class NetworkSpec(Section):
    file: InnerFile = "policy.onnx"
    output: str | None = None
    """The tensor that holds the action. Unset: the only one that is not recurrent state."""
    state: dict[str, str] = Field(default_factory=dict)
    """Recurrent state, `input: output`, of any type of number."""
    initial: dict[str, Numbers] = Field(default_factory=dict)
    """At reset, the values of a state's input, or of an output that a term reads. Unset: zeros."""
    noise: Literal["remove", "keep"] | None = None
    """For a graph that draws at random: run its mean, or let it draw. Unset: `check` fails it."""


class Network:
    """Write `inputs`, call `advance`, read `action`.

    Each of those arrays is (values,), or (values, robots) for a batch.
    """

    def __init__(
        self,
        path: Path,
        spec: NetworkSpec,
        graphs: Graphs | None = None,
        batch: tuple[int, ...] = (),
        size: int | None = None,
    ) -> None:
        """`size` is the number of values that the action should have, if that is known."""
        self.path = path
        self.spec = spec
        self.graph = graph = (graphs or Graphs()).open(
            path, mean=spec.noise == "remove", whole=size
        )
        self.provider: str = graph.session.get_providers()[0]
        self.output = _action_tensor(spec, graph.inputs, graph.outputs)
        """The tensor that holds `action`."""
        self._batch = batch
        self._fed = {name: self._rows(array) for name, array in graph.inputs.items()}
        self._taken = {
            name: self._rows(graph.outputs[name]) for name in (self.output, *spec.state.values())
        }
        self.inputs = {name: self._values(rows) for name, rows in self._fed.items()}
        self.action: Singles = self._values(self._taken[self.output])
        self._carried = [(self._fed[a], self._taken[b]) for a, b in spec.state.items()]
        self.published: list[tuple[Floats, Tensor]] = []
        """Each place that takes an output after a run, with that output."""
        self._initial = {}
        tensors = graph.outputs | {name: graph.inputs[name] for name in spec.state}
        for name, values in spec.initial.items():
            if name not in tensors:
                raise InputError(unknown("state or output", name, tensors), field="initial")
            self._initial[name] = spread(values, numbered(tensors[name].size), 0, f"initial.{name}")
        if spec.noise == "remove" and self.draws_at_random:
            problem = "its draws are not all Gaussian or dropout; export the mean action instead"
            raise InputError(problem, field="noise")
        deadline = time.monotonic() + WARM_UP_TIME
        self._bind()
        for _ in range(0 if batch else WARM_UP_RUNS):
            if time.monotonic() < deadline:
                self.run()

    def _rows(self, like: Tensor) -> Tensor:
        """A flat row for each robot, and in a batch spare ones that fill the last block."""
        count = BLOCK * math.ceil(self._batch[0] / BLOCK) if self._batch else 1
        return np.zeros((count, like.size), like.dtype)

    def _values(self, rows: Tensor) -> Tensor:
        return rows[: self._batch[0]].T if self._batch else rows[0]

    def _bind(self) -> None:
        graph = self.graph
        self._copies = [*self._carried, *self.published]
        session, rows, suffix = graph.block(self._taken) if self._batch else (graph.session, 1, "")

        def part(arrays: Tensors, like: Tensors, at: int) -> Tensors:
            if rows == 1:
                return {name: array[at].reshape(like[name].shape) for name, array in arrays.items()}
            return {name + suffix: array[at : at + rows] for name, array in arrays.items()}

        self._runs = [
            bind(session, part(self._fed, graph.inputs, at), part(self._taken, graph.outputs, at))
            for at in range(0, math.prod(self._batch), rows)
        ]
        self.run: Callable[[], None] = self._run_each if self._batch else self._runs[0]

    def _run_each(self) -> None:
        for run in self._runs:
            run()

    def advance(self) -> None:
        """Run, and carry the recurrent state over."""
        self.run()
        self.carry_over()

    def carry_over(self) -> None:
        """After a run, feed the state back and publish the outputs."""
        for target, output in self._copies:
            target[...] = output

    @property
    def only_runs(self) -> bool:
        """Whether `advance` is just `run`, with nothing to carry over."""
        return not self._copies

    @property
    def draws_at_random(self) -> bool:
        return self.graph.draws_at_random(self._taken)

    def output_size(self, name: str) -> int:
        if name not in self.graph.outputs:
            raise InputError(unknown("output", name, self.graph.outputs))
        return int(self.graph.outputs[name].size)

    def publish(self, name: str, target: Floats) -> None:
        """Have `advance` and `reset` copy an output to `target`."""
        rows = self._taken.setdefault(name, self._rows(self.graph.outputs[name]))
        self.published.append((target, self._values(rows)))
        self._bind()

    def fetch(self, names: list[str], given: dict[str, float]) -> list[Tensor]:
        """Any of the graph's outputs for one robot, whose inputs are zero but for those given."""
        for name in names:
            self.output_size(name)
        inputs = {n: np.full_like(array, given.get(n, 0)) for n, array in self.graph.inputs.items()}
        outputs = run_once(self.graph.session, inputs)
        return [outputs[name] for name in names]

    def reset(self) -> None:
        for name, rows in (*self._fed.items(), *self._taken.items()):
            rows[...] = self._initial.get(name, 0)
        for target, output in self.published:
            target[...] = output


def _action_tensor(spec: NetworkSpec, inputs: Tensors, outputs: Tensors) -> str:
    """Also refuses a `state` that the graph does not have."""
    for given, taken in spec.state.items():
        for kind, name, valid in (("input", given, inputs), ("output", taken, outputs)):
            if name not in valid:
                raise InputError(unknown(kind, name, valid), field="state")
        if (before := inputs[given].shape) != (after := outputs[taken].shape):
            problem = f"has shape {before} but its output {after}; pair them correctly"
            raise InputError(problem, field=f"state.{given}")
    free = [name for name in outputs if name not in spec.state.values()]
    if spec.output is None and len(free) != 1:
        raise InputError(f"is needed; name the action among {list(outputs)}", field="output")
    output = spec.output or free[0]
    if output not in outputs:
        raise InputError(unknown("output", output, outputs), field="output")
    return output
