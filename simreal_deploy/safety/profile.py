"""What a policy tells the guard about itself."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.ik_spec import IkSpec
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.robot_file import Tilt

UNSTATED_SPEED = 0.5  # m/s or rad/s to which a velocity is held, where the bundle gives no range


def policy_name(text: str) -> str:
    """Fit to be part of a service's name."""
    name = re.sub(r"[\W_]+", "_", text, flags=re.ASCII).strip("_")[:64]
    return name if name[:1].isalpha() else f"policy_{name}".rstrip("_")


class Profile(Section):
    token: int = 0
    """Tells this policy's process from any other."""
    name: str = ""
    standby: bool = False
    """It runs only once it is switched to."""
    chord: str = ""
    """The buttons that switch to it, such as r1+up."""
    folder: str = ""
    """Of its bundle, on its own host."""
    period: Positive
    """s."""
    stand: dict[str, tuple[Number, NotNegative, NotNegative]]
    """Position, kp and kd of each of the robot's joints, before the policy starts."""
    max_tilt: Tilt | None = None
    """It can tighten the robot's limit, or widen the default as far as `motion_tilt`."""
    motion_tilt: NotNegative = 0.0
    """rad that its motion's frames need, with a margin."""
    motion_height: NotNegative = 1.0
    """The lowest that its motion's frames hold the robot, as a fraction of standing."""
    hanging: bool = False
    """A simulator holds the base clear of the ground, and does not let go."""
    needs: list[str] = Field(default_factory=list)
    """The robot's signals that it reads."""
    root: str = ""
    """The body whose signals it is given as the base's. Empty: the IMU's frame."""
    inputs: dict[str, int] = Field(default_factory=dict)
    """The size of each extra input that it needs from the driver."""
    sensors: dict[str, Sensor] = Field(default_factory=dict)
    """Those of them that a simulator is to measure."""
    ik: list[tuple[list[str], IkSpec]] = Field(default_factory=list)
    """The joints and the solver of each action whose goal comes with its answers."""
    duration: Positive | None = None
    """s after `start` at which it is stopped."""
    then: tuple[str, Positive] | None = None
    """The policy that takes over, and after how many s."""
    twist_range: list[tuple[Number, Number]] | None = None
    """vx, vy and wz of a stick at either end, if it takes velocities."""
    waiting_for: str = ""
    """What it lacks. That refuses `start`, and is a fault while it runs."""
    camera_problem: str = ""
    """Why it cannot trust an image. That refuses `start`, and is a gentle stop while it runs."""

    def same_policy(self, other: "Profile") -> bool:
        news = {"waiting_for": other.waiting_for, "camera_problem": other.camera_problem}
        return self.model_copy(update=news) == other

    def stand_command(
        self, joint_names: Sequence[str], batch: tuple[int, ...] = ()
    ) -> MotorCommand:
        if odd := sorted(set(joint_names) ^ set(self.stand)):
            problem = f"policy and robot disagree on {', '.join(odd)}; give both one robot file"
            raise InputError(problem)
        command = MotorCommand.zeros(*batch, len(joint_names))
        command.target_pos, command.kp, command.kd = np.array(
            [self.stand[n] for n in joint_names]
        ).T
        return command
