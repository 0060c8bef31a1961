"""A policy's cameras in a rollout, in simulated time."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import located
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.camera import FrameStamp
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.cameras.feed import CameraFeed
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.plant import Plant


def unmounted(policy: Policy) -> list[str]:
    """Its images whose cameras cannot be simulated."""
    return [name for name, each in policy.images.items() if each.camera.mount is None]


class PolicyCameras:
    def __init__(self, plant: Plant, policy: Policy) -> None:
        self._batched = bool(policy.batch)
        with located(policy.bundle.path):
            self.feeds = {
                name: CameraFeed(FrameRenderer(plant, name, each.camera), 1.0 / policy.period)
                for name, each in policy.images.items()
            }

    def expose(self, now: float, snapshots: Floats) -> None:
        for feed in self.feeds.values():
            feed.expose(now, snapshots)

    def start(self, now: float) -> None:
        """The policy takes control at this tick."""
        for feed in self.feeds.values():
            feed.restart(now)
            feed.start(now)

    def show(self, state: RobotState, now: float, alive: Flags) -> None:
        """Put the newest frames in the state that the policy is given."""
        for name, feed in self.feeds.items():
            numbers, ages = map(np.asarray, feed.deliver(now, np.flatnonzero(alive)))
            rows = slice(None) if self._batched else 0
            state.stamps[name] = FrameStamp(numbers[rows], ages[rows])
            state.inputs[name] = feed.frames[rows]
