"""A robot: its joints, its limits and where its IMU is."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from simreal_deploy.common import schema
from simreal_deploy.common.arrays import Floats, Indices, frozen
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.names import matching, repeated
from simreal_deploy.common.share import find_robot
from simreal_deploy.robot.couplings import SPOOL
from simreal_deploy.robot.loading.base import root_of
from simreal_deploy.robot.model import ModelFile
from simreal_deploy.robot.model_source import find_model
from simreal_deploy.robot.robot_file import JointSettings, RobotFile, merged
from simreal_deploy.robot.rotations import gravity_direction, inverse, multiply
from simreal_deploy.robot.thermal import COOLED, ThermalModel
from simreal_deploy.robot.trunk import trunk_point

DEFAULT_MAX_TEMPERATURE = 80.0  # the lower end of where quadrupeds' motors shut themselves down
POSE_SLACK = 0.05  # rad or m past a range: exports round, and joints rest against their end stops


def _joint_names(file: RobotFile, source: ModelFile) -> list[str]:
    """Those with a motor that are neither frozen nor ignored, in the model's order."""
    model = source.model
    names = [model.joint(joint).name for joint in range(model.njnt)]
    if not source.motor_order or not all(source.motor_order):
        problem = "needs at least one hinge or slide joint, and a name for each; add them"
        raise InputError(problem, file=source.path)
    with located(field="ignore_joints"):
        named = [name for name in dict.fromkeys([*names, *source.motor_order]) if name]
        ignored = {named[at] for pattern in file.ignore_joints for at in matching(pattern, named)}
    left = [name for name in names if name in source.motor_order and name not in ignored]
    if not left:
        raise InputError("`ignore_joints` and `freeze_joints` leave no joint to drive; keep one")
    return left


class Robot:
    """Arrays have one entry a joint, in the order of `joint_names`, which is the model's."""

    def __init__(self, path: Path, file: RobotFile, source: ModelFile) -> None:
        self.path = path
        self.file = file
        self.source = source
        self.joint_names: list[str] = _joint_names(file, source)
        self.settings = merged(JointSettings(), file.joints, self.joint_names, "joints")
        """What the robot file itself states for each joint."""
        self._give_mechanics()
        model = source.model
        ids = [model.joint(name).id for name in self.joint_names]
        self.joint_ids: Indices = frozen(np.array(ids, dtype=np.intp))
        """Each joint's index in the MuJoCo model."""
        self.slides = frozen(model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_SLIDE)
        """Where a joint is in m, not rad."""
        bodies = [model.body(body) for body in model.jnt_bodyid[ids]]
        self.tendon_motors = frozen(np.array([body.name.startswith(SPOOL) for body in bodies]))
        """Where a joint is the length of a tendon."""
        first = root_of(source.spec) if self.tendon_motors[0] else bodies[0]
        self.root_body = int(model.body_rootid[first.id])
        root_joints = model.jnt_type[model.jnt_bodyid == self.root_body]
        self.floating = int(mujoco.mjtJoint.mjJNT_FREE) in root_joints.tolist()
        point = trunk_point(model, self.root_body) if self.floating else np.zeros(3)
        self.trunk_point = frozen(point)
        """(3,) m in the root's frame: the point whose height is the robot's."""
        self.safe_state = file.safe_state or ("damping" if self.floating else "hold")
        absent = set(source.motor_order) - set(self.joint_names)
        order = file.motor_order or source.motor_order
        self.motor_order = [None if name in absent else name for name in order]
        """An ignored or frozen joint leaves a gap, so that no other motor's index changes."""
        self._check_names()

        ranges = np.where(model.jnt_limited[ids, None], model.jnt_range[ids], [-np.inf, np.inf])
        self.joint_range = self._stated("range", ranges)
        """(joints, 2) rad or m."""
        racks = self.slides & [each.transmission is not None for each in self.settings]
        half_range = np.ptp(self.joint_range, axis=1) / 2
        self.pose_scale = frozen(np.where(racks, np.minimum(half_range, 1.0), 1.0))
        """Scales tolerances that are meant for rad, and would span a gripper's whole stroke."""
        tolerance = file.guard.pose_tolerance * self.pose_scale
        self.pose_tolerance = self._stated("pose_tolerance", tolerance)
        self.model_max_torque = frozen(np.array([source.max_torque(joint) for joint in ids]))
        self.max_torque = self._stated("max_torque", self.model_max_torque)
        speeds = [source.speed_limits.get(name, np.inf) for name in self.joint_names]
        self.max_speed = self._stated("max_speed", speeds)
        self.max_temperature = self._stated("max_temperature", [DEFAULT_MAX_TEMPERATURE] * len(ids))
        self.thermal = ThermalModel.of(file.heat, self.joint_names)
        self._check_ambient()
        self.safe_kp = self._stated("safe_kp", [np.nan] * len(ids))
        """NaN where the file leaves it to the gains in use; so is `safe_kd`."""
        self.safe_kd = self._stated("safe_kd", [np.nan] * len(ids))
        self.stand_kp = self._stated("stand_kp", [np.nan] * len(ids))
        """NaN where the file leaves it to the robot's weight; so is `stand_kd`."""
        self.stand_kd = self._stated("stand_kd", [np.nan] * len(ids))
        imu, root = self._orientations()
        self.root_in_imu = frozen(np.array(multiply(inverse(imu), root)))
        """(4,) the root's orientation in the IMU's frame, with the joints as the model has them."""
        self.imu_up = frozen(-np.array(gravity_direction(imu)))
        """(3,) the world's up in the IMU's frame, while the robot is as its model places it."""

    @classmethod
    def load(cls, given: str | Path, model: str | Path = "", max_tilt: float = 0.0) -> "Robot":
        """From a robot.yaml, an MJCF, URDF or xacro file, or the name of a robot that ships.

        `model` takes the place of the model that the file names, and `max_tilt`, in rad, that of
        its `guard.max_tilt`.
        """
        path = find_robot(given)
        if path.suffix.lower() in (".xml", ".urdf", ".mjcf", ".xacro"):
            file = RobotFile(format=1, model=path.name)
        else:
            file = schema.load(RobotFile, path)
        if max_tilt:
            guard = file.guard.model_copy(update={"max_tilt": max_tilt})
            file = file.model_copy(update={"guard": guard})
        with located("" if model else path, "model"):
            found = find_model(str(model), Path()) if model else find_model(file.model, path.parent)
        with located(path):
            return cls(path, file, ModelFile.read(found, file))

    def index(self, name: str) -> int:
        """Where a joint is in `joint_names`, by its own name or an alias."""
        own = self.file.aliases.get(name, name)
        if own not in self.joint_names:
            remedy = f"or map it under `aliases` in {self.path}"
            raise InputError(f"{unknown('joint', name, self.joint_names)}; {remedy}")
        return self.joint_names.index(own)

    def resting_pose(self) -> Floats:
        """The model's keyframe `home`, or its first, or its own pose; within the ranges."""
        model = self.source.model
        keys = [model.key(index).name for index in range(model.nkey)]
        qpos = model.key_qpos[keys.index("home") if "home" in keys else 0] if keys else model.qpos0
        return np.asarray(np.clip(qpos[model.jnt_qposadr[self.joint_ids]], *self.joint_range.T))

    def trunk_position(self, data: mujoco.MjData) -> Floats:
        """(3,) m of the `trunk_point` in the world."""
        root = self.root_body
        return np.asarray(data.xpos[root] + data.xmat[root].reshape(3, 3) @ self.trunk_point)

    def assumptions(self) -> list[str]:
        """What was taken for granted because the files are silent."""
        notes = list(self.source.notes)
        if self.floating and self.file.imu.site is None:
            body = self.source.model.body(self.root_body).name
            notes.append(
                f"the IMU has the frame of the root body {body!r}; `imu.site` sets another"
            )
        if self.trunk_point.any():
            notes.append("the root's frame is near the floor, so heights are the trunk's centre's")
        names = zip(self.joint_names, self.max_torque, strict=True)
        if unlimited := [name for name, limit in names if np.isinf(limit)]:
            notes.append(f"no torque limit on {', '.join(unlimited)}; `joints.max_torque` sets one")
        if self.thermal.stated.any():
            notes.append(
                f"a motor without a temperature reading starts at {self.thermal.ambient:g} C, or "
                "on hardware as the last run left it; `heat.ambient_temperature` sets another"
            )
        return notes

    def _give_mechanics(self) -> None:
        stated = [
            (name, each.armature, each.damping)
            for name, each in zip(self.joint_names, self.settings, strict=True)
            if each.armature is not None or each.damping is not None
        ]
        for name, armature, damping in stated:
            if damping is not None and self.file.damping_is_motor_kd:
                problem = f"would drop the damping that is given for {name}; remove one of the two"
                raise InputError(problem, field="damping_is_motor_kd")
            self.source.set_joint(name, armature, damping)
        if stated:
            self.source.recompile()

    def _check_names(self) -> None:
        motors = [name for name in self.motor_order if name is not None]
        for field, names in (
            ("aliases", self.file.aliases.values()),
            ("motor_order", motors),
            ("calibration", self.file.calibration),
        ):
            for name in names:
                if name not in self.joint_names:
                    raise InputError(unknown("joint", name, self.joint_names), field=field)
        if twice := repeated(motors):
            raise InputError(f"lists {twice!r} twice; keep one", field="motor_order")

    def _check_ambient(self) -> None:
        ambient = self.thermal.ambient
        if (never := self.thermal.stated & (self.max_temperature - COOLED <= ambient)).any():
            problem = (
                f"is {ambient:g}, so {self.joint_names[never.argmax()]} could never cool to "
                f"{COOLED:g} K under its max_temperature; fix one of the two"
            )
            raise InputError(problem, field="heat.ambient_temperature")

    def _stated(self, key: str, otherwise: Sequence[float] | Floats) -> Floats:
        values = np.array(otherwise, dtype=float)
        for index, settings in enumerate(self.settings):
            if (value := getattr(settings, key)) is not None:
                values[index] = value
        return frozen(values)

    def _orientations(self) -> tuple[list[float], list[float]]:
        """Of the IMU and of the root."""
        model = self.source.model
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        root = data.xquat[self.root_body].tolist()
        if self.file.imu.site is None:
            return root, root
        sites = [model.site(index).name for index in range(model.nsite)]
        if self.file.imu.site not in sites:
            problem = unknown("site", self.file.imu.site, filter(None, sites))
            raise InputError(problem, field="imu.site")
        site = model.site(self.file.imu.site)
        return list(multiply(data.xquat[site.bodyid[0]].tolist(), site.quat.tolist())), root
