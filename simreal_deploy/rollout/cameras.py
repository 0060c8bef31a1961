"""A policy's cameras in a rollout: simulated, and watched as its node would watch them."""

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import located
from simreal_deploy.imaging.watcher import FrameWatcher
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.camera import FrameStamp
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.cameras.feed import CameraFeed
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.plant import Plant


def unmounted(policy: Policy) -> list[str]:
    """Its images whose cameras cannot be simulated."""
    return [name for name, each in policy.images.items() if each.camera.mount is None]


class WatchedCamera:
    """One image of every simulation."""

    def __init__(self, plant: Plant, name: str, spec: ImageSpec, rate: float) -> None:
        count = plant.batch.nsim
        self.feed = CameraFeed(FrameRenderer(plant, name, spec.camera), rate)
        self._watchers = [FrameWatcher(name, spec, plant.robot) for _ in range(count)]
        self._offered = np.full(count, -1)
        self.frames = self.feed.frames.copy()
        """(simulations, *shape) the last good ones."""
        self.numbers = np.full(count, -1)
        self.ages = np.zeros(count)

    def watch(self, now: float, states: dict[int, RobotState]) -> dict[int, str]:
        """Why the policy must not trust the camera, in any of these simulations."""
        numbers, ages = map(np.asarray, self.feed.deliver(now, np.array(list(states), int)))
        problems = {}
        for index, state in states.items():
            watcher = self._watchers[index]
            if numbers[index] != self._offered[index]:
                self._offered[index] = numbers[index]
                frame = self.feed.frames[index].copy()
                watcher.offer(frame, now - ages[index])
                if watcher.frame is frame:
                    self.frames[index] = frame
            if watcher.frame is not None:
                self.numbers[index], self.ages[index] = watcher.stamp(now)
            if problem := watcher.check(now, state):
                problems[index] = problem
        return problems


class PolicyCameras:
    def __init__(self, plant: Plant, policy: Policy, *, stand_in: bool = False) -> None:
        """With `stand_in`, one robot's camera without a `mount` gives a plain frame."""
        plain = unmounted(policy) if stand_in else []
        self._plain = {name: policy.images[name].camera.plain_frame() for name in plain}
        self._rows = slice(None) if policy.batch else 0
        with located(policy.bundle.path):
            self._cameras = {
                name: WatchedCamera(plant, name, each.spec, 1.0 / policy.period)
                for name, each in policy.images.items()
                if name not in plain
            }
        self.feeds = [camera.feed for camera in self._cameras.values()]

    def expose(self, now: float, snapshots: Floats) -> None:
        for feed in self.feeds:
            feed.expose(now, snapshots)

    def watch(self, now: float, state: RobotState, alive: Flags) -> dict[int, str]:
        """Take the frames that have arrived. Gives a problem for each simulation that has one."""
        batched = state.data.ndim > 1
        indices: list[int] = np.flatnonzero(alive).tolist()
        states = {index: state.member((index,)) if batched else state for index in indices}
        problems: dict[int, str] = {}
        for camera in self._cameras.values():
            problems = camera.watch(now, states) | problems
        return problems

    def show(self, state: RobotState) -> None:
        """Put the last good frames in the state that the policy is given."""
        rows = self._rows
        state.inputs.update(self._plain)
        for name, camera in self._cameras.items():
            state.stamps[name] = FrameStamp(camera.numbers[rows], camera.ages[rows])
            state.inputs[name] = camera.frames[rows]
