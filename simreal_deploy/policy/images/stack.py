"""Writes a history of frames into an input of a network."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.policy.images.frames import Frames
from simreal_deploy.policy.images.spec import FrameStackSpec
from simreal_deploy.policy.images.steps import ChannelsFirst

MIN_LEVELS = 16  # whole numbers; fewer are what is left of an image that was scaled for floats


class FrameStack:
    def __init__(
        self, spec: FrameStackSpec, images: Mapping[str, Frames], batch: tuple[int, ...]
    ) -> None:
        if spec.image not in images:
            problem = f"{unknown('image', spec.image, images)}; describe it under `images`"
            raise InputError(problem, field="image")
        self.spec = spec
        self.frames = images[spec.image]
        self.frames.reserve(spec.ages)
        self._members = list(np.ndindex(*batch))
        one = self.frames.shape
        count = len(spec.ages)
        self.shape = (count, *one)
        if spec.stack == "last":
            if count > 1 and any(isinstance(s, ChannelsFirst) for s in self.frames.spec.steps):
                problem = "is `last`, but the image's channels come first; remove this key"
                raise InputError(problem, field="stack")
            self.shape = (*one[:2], count * math.prod(one[2:]))
        self.size = math.prod(self.shape)

    def require_fit(self, tensor: tuple[int, ...]) -> None:
        """Equal sizes are not enough: (3, H, W) and (H, W, 3) would run, scrambled."""
        ours, theirs = ([side for side in shape if side > 1] for shape in (self.shape, tensor))
        merged = [[math.prod(ours[:count]), *ours[count:]] for count in (2, len(ours))]
        if theirs != ours and theirs not in merged:
            reordered = sorted(ours) == sorted(theirs) and 3 in ours
            remedy = "add or remove the step `channels_first`" if reordered else "check its steps"
            raise InputError(
                f"has shape {self.shape}, but the network takes {tensor}; {remedy}, and check "
                "`ages` and `stack`"
            )

    def require_type(self, kind: np.dtype[Any]) -> None:
        """An input of integers gets the nearest ones, which have to keep the image."""
        if kind.kind not in "iu":
            return
        low, high = self.frames.spec.processed_range()
        limits = np.iinfo(kind)
        if high - low < MIN_LEVELS or round(low) < limits.min or round(high) > limits.max:
            raise InputError(
                f"is an input of {kind}, but the image's steps give {low:.3g} to {high:.3g}; "
                f"make them give {limits.min} to {limits.max}, or what training did within that"
            )

    def take(self, out: Singles | Floats) -> Callable[[], None]:
        """Choose this tick's frames. The result processes and writes them, in any thread.

        `out` is (size,), or (size, robots) for a batch.
        """
        frames = self.frames
        spec = self.spec
        picked = [frames.pick(at, spec.ages, fill=spec.fill == "first") for at in self._members]

        def write() -> None:
            for at, chosen in zip(self._members, picked, strict=True):
                images = [frames.processed(f) if f else np.zeros(frames.shape) for f in chosen]
                joined = np.dstack(images) if spec.stack == "last" else np.array(images)
                out.T[at] = joined.ravel() if out.dtype.kind == "f" else joined.ravel().round()

        return write
