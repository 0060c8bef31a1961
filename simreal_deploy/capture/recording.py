"""What the probe saw in one run of the script."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.rotations import gravity_direction, inverse, rotate

FALLEN = 0.5  # the cosine of a tilt


@dataclass(frozen=True)
class Recording:
    """Its ticks are the longest evenly spaced stretch of the run."""

    ending: str
    """`done`, `ended` by the script, `reset`, `idle` or `no steps`."""
    steps: int
    numbers: Indices
    """Each tick's number in the plan."""
    pulses: dict[str, int]
    """The number of the tick at which a survey began to pulse each variable or stick."""
    shapes: dict[str, list[list[int]]]
    """Of each network's inputs."""
    by_tick: dict[str, Any]
    by_step: dict[str, Floats]
    """`qpos` and `qvel` before each step, and its `ctrl` and `applied` forces."""
    model: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Recording":
        parts: dict[str, dict[str, Any]] = {"tick": {}, "step": {}, "model": {}}
        with np.load(path) as file:
            summary = json.loads(str(file["summary"]))
            for place, key in enumerate(summary["keys"]):
                part, _, name = key.partition("/")
                parts[part][name] = file[f"arr_{place}"]
        rows = _even_stretch(parts["tick"].get("step", np.zeros(0, int)))
        return cls(
            summary["ending"],
            summary["steps"],
            np.array(summary["numbers"], np.intp)[rows],
            summary["pulses"],
            summary["shapes"],
            {key: values[rows] for key, values in parts["tick"].items()},
            parts["step"],
            parts["model"],
        )

    @property
    def ticks(self) -> int:
        return len(self.numbers)

    @property
    def first_steps(self) -> Indices:
        """How many steps had been taken at each tick."""
        return np.asarray(self.by_tick["step"], np.intp)

    @property
    def decimation(self) -> int:
        return int(self.first_steps[1] - self.first_steps[0])

    @property
    def period(self) -> float:
        return self.decimation * float(self.model["timestep"])

    def named(self, kind: str) -> dict[str, Floats]:
        """The `reading`s or the `variable`s."""
        pairs = ((key.partition("/"), values) for key, values in self.by_tick.items())
        return {name: values for (own, _, name), values in pairs if own == kind}

    def tensors(self, side: str) -> dict[tuple[str, str], Floats]:
        """Each `input` or `output`, by its network and its name, in the order of the calls."""
        pairs = ((json.loads(key), rows) for key, rows in self.by_tick.items() if key[0] == "[")
        return {(network, name): rows for (own, network, name), rows in pairs if own == side}

    @property
    def base_joints(self) -> list[int]:
        """The robot's free joint, or its three slides and ball joint; none if it is fixed."""
        roots = self.model["body_rootid"][self.model["jnt_bodyid"]]
        own = np.flatnonzero(roots == np.bincount(roots).argmax())[:4]
        types = self.model["jnt_type"][own].tolist()
        kinds = mujoco.mjtJoint
        if types[0] == int(kinds.mjJNT_FREE):
            return [int(own[0])]
        is_loose = types == [int(kinds.mjJNT_SLIDE)] * 3 + [int(kinds.mjJNT_BALL)]
        return own.tolist() if is_loose else []

    def root(self, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats, Floats]:
        """The floating base's quaternion, and its linear and angular velocity in its own frame."""
        place = self.model["jnt_qposadr"][self.base_joints[0]]
        dof = self.model["jnt_dofadr"][self.base_joints[0]]
        quat = qpos[:, place + 3 : place + 7]
        linear = np.column_stack(rotate(inverse(quat.T), qvel[:, dof : dof + 3].T))
        return quat, linear, qvel[:, dof + 3 : dof + 6]

    def motion(self) -> Floats:
        """(ticks, 3) the root's vx, vy and wz; NaN from where it has fallen."""
        readings = self.named("reading")
        quat, linear, angular = self.root(readings["qpos"], readings["qvel"])
        gravity = np.column_stack(gravity_direction(quat.T))
        fallen = np.logical_or.accumulate(~(gravity @ gravity[0] > FALLEN))
        return np.where(fallen[:, None], np.nan, np.column_stack([linear[:, :2], angular[:, 2]]))


def _even_stretch(steps: Indices) -> slice:
    gaps = np.diff(steps)
    ends = np.array([0, *(np.flatnonzero(np.diff(gaps)) + 1), len(gaps)])
    longest = int(np.diff(ends).argmax())
    return slice(ends[longest], ends[longest + 1] + 1)
