"""The frames of one image that have come, and which of them a history is made of."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_deploy.common.arrays import Flags, Singles
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import FrameStamp, Pixels
from simreal_deploy.robot.state import RobotState

MAX_KEPT = 1 << 29  # bytes of one robot's frames


@dataclass(slots=True)
class Frame:
    number: int
    time: float
    """Of its exposure, in ticks since the reset."""
    pixels: Pixels
    processed: Singles | None = None
    consumed: bool = False


class Frames:
    """Keeps time by the policy's ticks, so the same stamps and frames give the same result."""

    def __init__(self, name: str, spec: ImageSpec, rate: float, alive: Flags) -> None:
        """`alive` has the batch's shape."""
        self.name = name
        self.spec = spec
        self.camera = spec.camera
        self.shape = spec.processed_shape()
        """Of a frame after the steps."""
        self.consumed: list[tuple[int, Pixels]] = []
        """The number and pixels of each frame that the last tick used for the first time."""
        self.is_read = False
        self._rate = rate
        self._alive = alive
        self._max_lag = spec.max_age * rate
        self._span = 0.0
        self._kept: dict[tuple[int, ...], deque[Frame]] = {
            at: deque() for at in np.ndindex(*alive.shape)
        }
        self.reset()

    def reserve(self, ages: Sequence[int]) -> None:
        """Keep frames for long enough for these ages."""
        self.is_read = True
        if any(ages):
            self._span = max(self._span, max(ages) + self._max_lag)
        size = self.camera.frame_bytes + 4 * math.prod(self.shape)
        if (needed := self._span * size) > MAX_KEPT:
            raise InputError(
                f"keeps {needed / 2**20:.0f} MiB of frames, over the limit of {MAX_KEPT >> 20}; "
                "check the ages, which are in ticks, and the camera's size",
                field="ages",
            )

    @property
    def most_kept(self) -> int:
        """An upper bound on the frames of one robot that a tick can pick from."""
        return math.ceil(self._span) + 3

    def reset(self) -> None:
        self._tick = -1
        self.consumed = []
        for kept in self._kept.values():
            kept.clear()

    def update(self, state: RobotState) -> None:
        self._tick += 1
        self.consumed = []
        numbers, ages = state.stamps.get(self.name) or FrameStamp(self._tick, 0.0)
        for at, kept in self._kept.items():
            number = int(np.asarray(numbers)[at if np.ndim(numbers) else ()])
            if kept and (number == kept[-1].number or not self._alive[at]):
                continue
            age = float(np.asarray(ages)[at if np.ndim(ages) else ()])
            time = self._tick - (age * self._rate if age > 0 else 0.0)
            time = max(time, kept[-1].time) if kept else time
            kept.append(Frame(number, time, self._copy(state, at)))
            while len(kept) > 1 and (not self._span or kept[1].time < self._tick - self._span - 1):
                kept.popleft()

    def _copy(self, state: RobotState, at: tuple[int, ...]) -> Pixels:
        camera = self.camera
        field = f"state.inputs[{self.name!r}]"
        wanted = f"give the {camera.kind} frame as {camera.shape} at each tick"
        if self.name not in state.inputs:
            raise InputError(f"is missing; {wanted}", field=field)
        given: Pixels = np.asarray(state.inputs[self.name])[at]
        if given.shape not in (camera.shape, (*camera.shape, 1), (math.prod(camera.shape),)):
            raise InputError(f"has shape {given.shape}; {wanted}", field=field)
        if camera.kind == "depth" and given.dtype.kind != "f":
            raise InputError(f"is {given.dtype}; give depth as floats, in m", field=field)
        with np.errstate(all="ignore"):
            pixels = given.astype(camera.dtype)
        if camera.kind == "rgb" and given.dtype != np.uint8 and (pixels != given).any():
            raise InputError("is not whole numbers from 0 to 255; give it as uint8", field=field)
        return pixels.reshape(camera.shape)

    def pick(self, at: tuple[int, ...], ages: Sequence[int], *, fill: bool) -> list[Frame | None]:
        """The frame nearest to each age; before the first, that one with `fill`, or else None.

        A camera that is later than training's delays the whole history, which keeps its spacing:

            time_i = now - age_i - lag
            lag = clip(now - min(ages) - newest frame's time, 0, max_age)
        """
        kept = self._kept[at]
        lag = min(max(self._tick - min(ages) - kept[-1].time, 0.0), self._max_lag)
        times = np.array([frame.time for frame in reversed(kept)])
        wanted = self._tick - lag - np.array(ages)
        nearest = np.abs(times - wanted[:, None]).argmin(axis=1).tolist()
        picked = [
            kept[-1 - place] if fill or age <= self._tick else None
            for place, age in zip(nearest, ages, strict=True)
        ]
        for frame in picked:
            if frame and not frame.consumed:
                frame.consumed = True
                self.consumed.append((frame.number, frame.pixels))
        return picked

    def processed(self, frame: Frame) -> Singles:
        """The steps run once for each frame, in the thread that first needs it."""
        if frame.processed is None:
            frame.processed = self.spec.process(frame.pixels)
        return frame.processed
