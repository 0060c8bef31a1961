"""A robot's model, and what it says about the motors."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from simreal_deploy.common.errors import InputError, located, one_line
from simreal_deploy.robot.couplings import joint_actuators
from simreal_deploy.robot.loading import urdf
from simreal_deploy.robot.loading.adapt import adapt
from simreal_deploy.robot.loading.source import MUJOCO_ERRORS, Source
from simreal_deploy.robot.robot_file import RobotFile


def compile_again(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Without the warnings, which are among the model's notes already."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return spec.compile()


@dataclass
class ModelFile:
    """A model, compiled and still editable."""

    path: Path
    spec: mujoco.MjSpec
    model: mujoco.MjModel
    is_urdf: bool
    files: dict[Path, Path]
    """Every file that it reads, itself first, by where a copy of the model would look for it."""
    expanded: bytes | None
    """The URDF that a xacro file gave. A copy holds this in the file's place."""
    notes: list[str]
    """What was repaired or assumed."""
    motor_order: list[str]
    """The joints with a motor, frozen ones included. In a model without actuators, that is all."""
    speed_limits: dict[str, float] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, file: RobotFile) -> "ModelFile":
        """With the base and the joints that the robot file asks for."""
        path = path.absolute()
        try:
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always", UserWarning)
                with located(path):
                    source = Source(path, file.xacro_args)
                    speeds = {} if source.urdf is None else urdf.speed_limits(source.urdf)
                model, motors = adapt(source, file)
        except MUJOCO_ERRORS as error:
            problem = f"MuJoCo cannot load it ({one_line(error)}); fix the model"
            raise InputError(problem, file=path) from None
        for warning in heard:
            if warning.category is UserWarning:
                source.notes.add("MuJoCo warns", " ".join(str(warning.message).split()))
        return cls(
            path,
            source.spec,
            model,
            is_urdf=source.urdf is not None,
            files=source.files,
            expanded=source.expanded,
            notes=source.notes.lines(),
            motor_order=motors,
            speed_limits=speeds,
        )

    def set_joint(self, name: str, armature: float | None, damping: float | None) -> None:
        """None keeps the model's value. Call `recompile` afterwards."""
        joint = self.spec.joint(name)
        if armature is not None:
            joint.armature = armature
        if damping is not None:
            joint.damping[0] = damping

    def recompile(self) -> None:
        self.model = compile_again(self.spec)

    def actuators(self) -> dict[int, list[int]]:
        """The actuators of each hinge or slide that has any, in the order of the actuators."""
        return joint_actuators(self.model)

    def max_torque(self, joint: int) -> float:
        """The most that the model lets a joint's motor give in both directions; may be inf."""
        model = self.model
        strengths = []
        for index in self.actuators().get(joint, []):
            actuator = model.actuator(index)
            limits = [np.inf]
            if actuator.forcelimited[0]:
                limits.append(_reach(actuator.forcerange))
            is_motor = actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE
            if is_motor and actuator.ctrllimited[0]:
                limits.append(_reach(actuator.ctrlrange) * abs(actuator.gainprm[0]))
            strengths.append(min(limits) * abs(actuator.gear[0]))
        at_joint = model.jnt_actfrcrange[joint] if model.jnt_actfrclimited[joint] else [np.inf]
        return float(min(max(strengths, default=np.inf), _reach(at_joint)))

    def gains(self, joint: int) -> tuple[float, float]:
        """kp and kd of a joint's position actuators; zeros for a torque motor."""
        kp = kd = 0.0
        for index in self.actuators().get(joint, []):
            actuator = self.model.actuator(index)
            if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE:
                kp -= actuator.biasprm[1] * actuator.gear[0] ** 2
                kd -= actuator.biasprm[2] * actuator.gear[0] ** 2
        return float(kp), float(kd)


def _reach(bounds: "np.typing.ArrayLike") -> float:
    sizes = np.abs(np.asarray(bounds, dtype=float))
    return float(sizes[sizes > 0].min(initial=np.inf))
