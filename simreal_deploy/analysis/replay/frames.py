"""The frames of a recording, for a policy that replays it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.images.record import FrameRecord, ImageChannel
from simreal_deploy.policy.policy import Policy
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.frames import read_frames
from simreal_deploy.robot.camera import Camera, FrameStamp, Pixels
from simreal_deploy.robot.state import RobotState

_GEOMETRY = ("kind", "width", "height", "fov", "centre")


class _Lookahead:
    """Finds frames by rising stamps. The bag has them in the order of their first use."""

    def __init__(self, frames: Iterator[tuple[int, Pixels]], disorder: int) -> None:
        """`disorder`: at most so many later frames lie before one in the bag."""
        self._frames = frames
        self._disorder = disorder
        self._held: dict[int, Pixels] = {}

    def find(self, stamp: int) -> Pixels | None:
        held = self._held = {at: pixels for at, pixels in self._held.items() if at >= stamp}
        while stamp not in held and len(held) <= self._disorder:
            if (frame := next(self._frames, None)) is None:
                break
            if frame[0] >= stamp:
                held[frame[0]] = frame[1]
        return held.get(stamp)


class RecordedFrames:
    """A plain frame stands in for one that is not recorded, and `missed` tells if it was used."""

    def __init__(self, bags: Sequence[Bag], original: Policy, policy: Policy, standby: str) -> None:
        """`bags` follow one another. `standby` is the original's name, unless it was the first."""
        self._images = policy.images
        self._sources = {}
        for name, frames in policy.images.items():
            recorded = original.images.get(name)
            _require_same(name, frames.camera, recorded.camera if recorded else None, policy)
            assert recorded is not None
            channel = ImageChannel(name, recorded.spec, standby)
            found = itertools.chain(*(read_frames(bag, channel) for bag in bags))
            self._sources[name] = _Lookahead(found, recorded.most_kept)
        self._plain = {name: each.camera.plain_frame() for name, each in policy.images.items()}
        self._absent: dict[str, set[int]] = {name: set() for name in policy.images}

    def reset(self) -> None:
        for numbers in self._absent.values():
            numbers.clear()

    def supply(self, state: RobotState, records: Mapping[str, FrameRecord]) -> None:
        for name, source in self._sources.items():
            number, age, stamp = records[name]
            if (pixels := source.find(stamp)) is None:
                self._absent[name].add(number)
            else:
                self._absent[name].discard(number)
            state.inputs[name] = self._plain[name] if pixels is None else pixels
            state.stamps[name] = FrameStamp(number, age)

    def missed(self) -> str:
        """A frame that the last step used and that the recording lacks, in words."""
        for name, frames in self._images.items():
            for number, _ in frames.consumed:
                if number in self._absent[name]:
                    return f"frame {number} of {name}"
        return ""


def _require_same(name: str, camera: Camera, recorded: Camera | None, policy: Policy) -> None:
    remedy = "replay another bundle"
    if recorded is None:
        problem = f"reads the image {name}, which the recording lacks; {remedy}"
        raise InputError(problem, file=policy.bundle.path)
    for key in _GEOMETRY:
        if (ours := getattr(camera, key)) != (theirs := getattr(recorded, key)):
            problem = f"is {ours}, and the recorded frames were fitted to {theirs}; {remedy}"
            raise InputError(problem, file=policy.bundle.path, field=f"images.{name}.camera.{key}")
