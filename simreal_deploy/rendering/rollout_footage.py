"""Keeps the frames of a simulated robot while it runs."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.rendering.caption import status
from simreal_deploy.rendering.footage import Footage, Frame
from simreal_deploy.rendering.scenery import scenery
from simreal_deploy.rendering.video_file import RATE
from simreal_deploy.robot.rotations import rotate
from simreal_deploy.rollout.multi_policy import MultiPolicyRollout
from simreal_deploy.rollout.rollout import Rollout
from simreal_deploy.safety.modes import Mode

STILL = 1.5  # s for which a failure stays in the picture, to be read


class RolloutFootage:
    """Call `take` after each tick. It keeps poses of the first robot, which are small."""

    def __init__(self, remark: str = "") -> None:
        self._remark = remark
        self._taken: list[tuple[float, str, tuple[str, ...], Floats, Frame]] = []
        self._rollout: Rollout | None = None
        self._began: float | None = None
        self._due = -np.inf

    def __len__(self) -> int:
        return len(self._taken)

    def take(self, rollout: Rollout) -> None:
        self._rollout = rollout
        period = rollout.plant.period
        if self._began is None and rollout.guard.mode is Mode.RUN:
            self._began = rollout.time - period
        if not self._taken:
            self._due = rollout.time
        while rollout.time + period / 2 > self._due:
            self._due += 1 / RATE
            self._keep(rollout)

    def _keep(self, rollout: Rollout) -> None:
        batch = rollout.plant.batch
        qpos = batch.qpos[0].copy()
        if rollout.plant.diverged()[0] or not np.isfinite(qpos).all():
            qpos = self._taken[-1][-1].qpos if self._taken else rollout.plant.model.qpos0
        spec = rollout.policy.contract.command
        command = rollout.commands[0].copy()
        goal = None
        if spec.kind == "pose" and command.size:
            root = rollout.plant.truth[0]
            goal = root[:3] + rotate(root[3:7], command[:3])
        in_control = rollout.profile.name if isinstance(rollout, MultiPolicyRollout) else ""
        remarks = [self._remark, in_control, "pushed" if batch.xfrc_applied[0].any() else ""]
        mocap = batch.mocap_pos[0].copy(), batch.mocap_quat[0].copy()
        frame = Frame(qpos, "", ": ".join(filter(None, remarks)), mocap=mocap, goal=goal)
        mode = rollout.guard.mode.value
        self._taken.append((rollout.time, mode, tuple(spec.names), command, frame))

    def footage(self, failure: str = "", origin: float | None = None) -> Footage:
        """With a `failure`, it ends in a still that says so.

        Times count from the rollout's time `origin`, by default from the policy's start.
        """
        rollout = self._rollout
        assert rollout is not None
        if failure:
            self._keep(rollout)
        origin = (self._began or 0.0) if origin is None else origin
        frames = [
            frame._replace(status=status(time - origin, mode, names, command))
            for time, mode, names, command, frame in self._taken
        ]
        if failure:
            remark = ": ".join(filter(None, [self._remark, failure]))
            frames[-1:] = [frames[-1]._replace(remark=remark, alert=True)] * round(STILL * RATE)
        return Footage(rollout.robot, scenery(rollout.robot, rollout.plant), frames)
