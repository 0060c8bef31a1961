"""Keeps a camera's last good frame, and says when the policy must not trust it."""

import math

import numpy as np

from simreal_deploy.common.errors import located
from simreal_deploy.imaging.flaws import Flaw, find_flaw, thinned
from simreal_deploy.imaging.motion import CameraMotion, Pose
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.camera import FrameStamp, Pixels
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

DRIFT_TIME = 1.0  # s over which a floating base's motion is summed; its estimate drifts
SETTLE_TIME = 0.15  # s for a motion to show, since a stamp may be later than the exposure
FROZEN = Flaw(
    "frozen", "it is frozen: its pixels repeat while the camera moves; restart the camera's driver"
)


class FrameWatcher:
    """For one image of one robot. Times are s, on any one clock.

    `offer` each new frame. At each tick, `check`, and give the policy `frame` and `stamp`. A bad
    frame is skipped, so the good one before it grows old, and age alone decides:

        late  <=>  now - t > max_age

    t is the last good frame's exposure, or that of the one bad frame after it.
    """

    def __init__(self, name: str, spec: ImageSpec, robot: Robot, root: str | None = None) -> None:
        """`root` is the bundle's, if the states are those that its policy is told."""
        self.name = name
        self._max_age = spec.max_age
        self._kept = spec.kept_region()
        with located(field=f"images.{name}.camera.mount.body"):
            self._motion = CameraMotion(spec.camera, robot, root)
        self._drift_time = DRIFT_TIME if robot.floating else math.inf
        self._number = -1
        self._located = False
        self.has_repeated = False
        """Some frame has been the same as the last. Only then does the base's position matter."""
        self.skipped = 0
        """Bad frames so far."""
        self.reset()

    def reset(self) -> None:
        self.frame: Pixels | None = None
        """The last good one."""
        self.flaw: Flaw | None = None
        """As of the last `check`. Its text stays as it was while its kind does."""
        self._exposed = self._vouched = -math.inf
        self._rejected: Flaw | None = None
        self._thaw()

    def _thaw(self) -> None:
        self._repeats = 0
        self._judged = 0
        self._origin: tuple[float, Pose] | None = None
        self._moved = math.inf
        self._frozen = False

    def offer(self, frame: Pixels, exposed: float, number: int | None = None) -> None:
        """The frame is kept, not copied. `number` is its own, if it has one."""
        if flaw := find_flaw(frame[self._kept]):
            self.reject(flaw, exposed)
        else:
            self.accept(frame, exposed, number)

    def accept(self, frame: Pixels, exposed: float, number: int | None = None) -> None:
        """In place of `offer`, for a frame in which another process has found no flaw."""
        if self.frame is not None and _same(frame, self.frame):
            self._repeats += 1
            self.has_repeated = True
        else:
            self._thaw()
        self.frame = frame
        self._number = self._number + 1 if number is None else number
        self._exposed = self._vouched = exposed
        self._rejected = None

    def reject(self, flaw: Flaw, exposed: float | None = None) -> None:
        """A bad frame has come; or without `exposed`, none has, for this reason."""
        if exposed is not None:
            self.skipped += 1
            if self._rejected is None and exposed - self._exposed <= self._max_age:
                self._vouched = exposed
        self._rejected = flaw

    def stamp(self, now: float) -> FrameStamp:
        return FrameStamp(self._number, max(now - self._exposed, 0.0))

    def check(self, now: float, state: RobotState | None = None) -> str:
        """Why the robot must not run on this camera; empty if it may. `state` is of one robot."""
        if state is not None and self._repeats > self._judged and not self._frozen:
            self._judged = self._repeats
            self._follow(now, state)
        flaw = FROZEN if self._frozen else None
        if now - self._vouched > self._max_age:
            flaw = self._rejected or self._lateness()
        if not (flaw and self.flaw and flaw.kind == self.flaw.kind):
            self.flaw = flaw
        return f"image {self.name}: {self.flaw.text}" if self.flaw else ""

    def _lateness(self) -> Flaw:
        if self.frame is None:
            return Flaw("none", "no frame has come yet; check that the camera runs")
        return Flaw(
            "late",
            f"it is late, with no new frame within its `max_age` of {self._max_age:g} s; check the "
            "camera's driver, cable and rate",
        )

    def _follow(self, now: float, state: RobotState) -> None:
        """Frozen: the camera has moved so that it must show, and later frames still repeat."""
        assert self.frame is not None
        if self._located != state.base_pos.any():  # an odometry that begins only now is no motion
            self._located = not self._located
            self._origin = None
        pose = self._motion.pose(state)
        since, origin = self._origin = self._origin or (now, pose)
        move = pose.seen_from(origin)
        if not move.is_a_move:
            self._moved = math.inf
        elif self._moved == math.inf and self._motion.would_show(self.frame, move):
            self._moved = now
        self._frozen = self._exposed > self._moved + SETTLE_TIME
        if self._moved == math.inf and now - since > self._drift_time:
            self._origin = (now, pose)


def _same(first: Pixels, second: Pixels) -> bool:
    """Bit for bit, so that holes are equal too. Most frames differ at the first look."""
    if thinned(first).tobytes() != thinned(second).tobytes():
        return False
    return np.array_equal(first.ravel().view(np.uint8), second.ravel().view(np.uint8))
