"""Training's links and frames, as those of the robot's model."""

import math
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.names import pattern_fits
from simreal_deploy.common.schema import Number
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Release
from simreal_deploy.robot.ik_spec import Pose
from simreal_deploy.robot.robot import Robot


class Offset(ExportSection):
    """A `body_offset`, an `offset` or an `init_state`."""

    pos: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    rot: tuple[Number, Number, Number, Number] | None = None

    def pose(self, *, w_last: bool) -> Pose:
        quat = np.roll(self.rot, int(w_last)).tolist() if self.rot else [1.0, 0.0, 0.0, 0.0]
        if not any(quat):
            raise InputError("is zero; give training's env.yaml", field="rot")
        return (*self.pos, *(part / math.hypot(*quat) for part in quat))

    def entry(self, *, w_last: bool) -> Entry:
        pose = list(self.pose(w_last=w_last))
        return pruned(
            pos=pose[:3] if any(pose[:3]) else None, quat=pose[3:] if any(pose[4:]) else None
        )


def quaternions_end_in_w(draft: Draft, release: Release) -> bool:
    """Ask only where a quaternion is read, as that gives `--quaternion` a meaning."""
    usual = "xyzw" if release == Release.V3 else "wxyz"
    return bool((draft.overrides.take("quaternion") or usual) == "xyzw")


def body_names(robot: Robot) -> list[str]:
    model = robot.source.model
    own = np.flatnonzero(model.body_rootid == robot.root_body)
    return [name for name in (model.body(at).name for at in own) if name]


def link(draft: Draft, robot: Robot, pattern: Any) -> str:
    """The model's body for one of training's, whose name may have a prefix such as `panda_`."""
    names = body_names(robot)
    pattern = str(pattern)
    fitting = [name for name in names if pattern_fits(pattern, name)]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting and (bare := pattern.partition("_")[2]) in names:
        draft.assume(
            f"training's {pattern} has the frame of the model's {bare}", "edit policy.yaml"
        )
        return str(bare)
    if fitting:
        raise InputError(
            f"{pattern!r} fits {len(fitting)} of the model's bodies; use training's model"
        )
    raise InputError(f"{unknown('body', pattern, names)}; use a model that has it")
