"""Plays a network that gives several ticks' actions at once."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.real_time import leave_real_time
from simreal_deploy.common.schema import Number, Section
from simreal_deploy.policy.images.stack import FrameStack
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.term import Ticks

BACKGROUND_BLEND = 8  # ticks
MAX_STARVED = 5  # ticks for which the last action is repeated, as the guard coasts


class ChunkSpec(Section):
    """Row i of a chunk is the action for i ticks after its observation."""

    length: Annotated[Ticks, Field(ge=1)]
    every: Annotated[Ticks, Field(ge=1)] | None = None
    """Ticks between inferences. Unset: 1 with `ensemble` or `background`, otherwise `length`."""
    ensemble: Annotated[Number, Field(ge=-0.5, le=0.5)] | None = None
    """Average all chunks that cover a tick, the i-th oldest weighing `exp(-ensemble * i)`."""
    background: bool = False
    """Infer in a thread, while earlier chunks are played."""
    blend: Ticks | None = None
    """Ticks over which the step at a join is spread. Unset: 8 with `background`, otherwise 0."""
    first: Literal["due", "whole"] = "due"
    """`whole` plays the first chunk from row 0 however late it is, as the robot stood meanwhile."""
    delay: Annotated[Ticks, Field(ge=1)] = 1
    """Ticks that a background inference takes in simulated time."""

    @model_validator(mode="after")
    def _no_gaps(self) -> "ChunkSpec":
        delay = self.delay if self.background else 0
        if (self.every or 1) + delay > self.length:
            raise ValueError("`every`, with a background `delay`, exceeds `length`; lower it")
        return self


class _Chunk(NamedTuple):
    start: int
    rows: Floats


class Chunks:
    """Write `inputs`, call `step`, read `action`. Until the first chunk, that is `neutral`."""

    def __init__(
        self,
        spec: ChunkSpec,
        network: Network,
        shape: tuple[int, ...],
        images: Mapping[str, FrameStack] | None = None,
    ) -> None:
        """`shape` is that of `action`: (outputs,), or (outputs, robots) for a batch."""
        self._images = images or {}
        self.spec = spec
        self._network = network
        self.neutral = np.zeros(shape)
        eager = spec.background or spec.ensemble is not None
        self._every = spec.every or (1 if eager else spec.length)
        default_blend = BACKGROUND_BLEND if spec.background else 0
        self._blend = default_blend if spec.blend is None else spec.blend
        self._pool = (
            ThreadPoolExecutor(1, "inference", leave_real_time) if spec.background else None
        )
        self._pending: Future[_Chunk] | None = None
        self.inputs = {
            name: np.zeros_like(array)
            for name, array in network.inputs.items()
            if name not in network.spec.state and name not in self._images
        }
        self.action = np.zeros(shape, np.float32)
        self.delay: int | None = None
        """If set, a background chunk arrives after just this many ticks: runs then repeat."""
        self.reset()

    def abandon(self) -> None:
        """Drop a running inference, so that `reset` need not wait for it.

        Until it ends, only `step` may use the network.
        """
        if self._pool is not None and self._pending is not None:
            self._pending = None
            self._pool.submit(self._network.reset)  # of the state that it leaves

    def reset(self) -> None:
        if self._pending is not None:
            self._pending.exception()  # wait, as the network is about to be reset
        self._pending = None
        self._chunks: list[_Chunk] = []
        self._tick = 0
        self._requested = -self._every
        self._gap = np.zeros_like(self.neutral)
        self._joined = 0
        self.action[...] = 0.0
        self.arrived = -1
        """If a chunk arrived at the last step, the tick of its observation; otherwise -1."""

    @property
    def stalled(self) -> bool:
        """Inference is too slow: the buffered actions have run out."""
        end = (self._chunks[-1].start if self._chunks else 0) + self.spec.length
        return self._tick - end > MAX_STARVED

    def step(self) -> None:
        fresh = self._collect()
        if self._pending is None and self._tick - self._requested >= self._every:
            self._requested = self._tick
            inputs = {name: a.copy() for name, a in self.inputs.items()}
            fed = self._network.inputs
            writes = [stack.take(fed[name]) for name, stack in self._images.items()]
            if self._pool is None:
                fresh = self._infer(self._tick, inputs, writes)
            else:
                self._pending = self._pool.submit(self._infer, self._tick, inputs, writes)
        self.arrived = fresh.start if fresh else -1
        old = self._chunks
        if fresh and not old and self.spec.first == "whole":
            fresh = fresh._replace(start=self._tick)
        chunks = self._chunks + ([fresh] if fresh is not None else [])
        live = [chunk for chunk in chunks if self._tick - chunk.start < self.spec.length]
        newest = chunks[-1:]
        self._chunks = live if live and self.spec.ensemble is not None else newest
        action = self._ensemble(self._chunks)
        if self._blend and (fresh or len(old) != len(self._chunks)):
            self._gap = self._ensemble(old) + self._blend_offset(-1) - action
            self._joined = self._tick
        self.action[...] = action + self._blend_offset(0)
        self._tick += 1

    def _blend_offset(self, shift: int) -> Floats:
        """(outputs,) what remains of the jump at the last join, which decays linearly."""
        fraction = min((self._tick + shift - self._joined + 1) / (self._blend + 1), 1.0)
        return self._gap * (1.0 - fraction)

    def _collect(self) -> _Chunk | None:
        pending = self._pending
        if pending is None:
            return None
        if not (
            pending.done() if self.delay is None else self._tick - self._requested >= self.delay
        ):
            return None
        self._pending = None
        return pending.result()

    def _infer(
        self, tick: int, inputs: Mapping[str, Singles], writes: list[Callable[[], None]]
    ) -> _Chunk:
        network = self._network
        for write in writes:
            write()
        for name, values in inputs.items():
            network.inputs[name][...] = values
        network.advance()
        return _Chunk(tick, network.action.reshape(-1, *self.action.shape).astype(float))

    def _ensemble(self, chunks: list[_Chunk]) -> Floats:
        """Temporal ensembling: `sum(w_i a_i) / sum(w_i)`, with `w_i = exp(-ensemble * i)`.

        `a_i` is the (outputs,) row for this tick of the i-th oldest chunk.
        """
        if not chunks:
            return self.neutral
        rows = [chunk.rows[min(self._tick - chunk.start, self.spec.length - 1)] for chunk in chunks]
        weights = [math.exp(-(self.spec.ensemble or 0.0) * age) for age in range(len(chunks))]
        # Not a matrix product, whose rounding would depend on a robot's place in the batch.
        weighted = (np.array(rows).T * weights).T
        return np.asarray(weighted.cumsum(axis=0)[-1] / sum(weights))
