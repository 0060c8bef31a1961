"""What a policy tells the guard about itself."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.robot_file import Tilt

if TYPE_CHECKING:
    from simreal_deploy.policy.policy import Policy

UNSTATED_SPEED = 0.5  # m/s or rad/s at full stick, where the bundle gives no range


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
    folder: str = ""
    """Of its bundle, on its own host."""
    period: Positive
    """s."""
    stand: dict[str, tuple[Number, NotNegative, NotNegative]]
    """Position, kp and kd of each of the robot's joints, before the policy starts."""
    max_tilt: Tilt | None = None
    hanging: bool = False
    """A simulator holds the base clear of the ground, and does not let go."""
    needs: list[str] = Field(default_factory=list)
    """The robot's signals that it reads."""
    inputs: dict[str, int] = Field(default_factory=dict)
    """The size of each extra input that it needs from the driver."""
    sensors: dict[str, Sensor] = Field(default_factory=dict)
    """Those of them that a simulator is to measure."""
    duration: Positive | None = None
    """s after `start` at which it is stopped."""
    then: tuple[str, Positive] | None = None
    """The policy that takes over, and after how many s."""
    twist_range: list[tuple[Number, Number]] | None = None
    """vx, vy and wz of a stick at either end, if it takes velocities."""
    waiting_for: str = ""
    """What it lacks. That refuses `start`, and is a fault while it runs."""

    @classmethod
    def of(cls, policy: "Policy", token: int = 0, *, simulated: bool = False) -> "Profile":
        specs = policy.contract.inputs
        motion = policy.contract.motion
        elsewhere = [name for name, spec in specs.items() if spec.from_topic(simulated=simulated)]
        stops = motion is not None and motion.at_end == "stop"
        stand = policy.stand_command
        rows = zip(stand.target_pos.tolist(), stand.kp.tolist(), stand.kd.tolist(), strict=True)
        return cls(
            token=token,
            name=policy_name(policy.bundle.folder.resolve().name),
            folder=str(policy.bundle.folder.resolve()),
            period=policy.period,
            stand=dict(zip(policy.robot.joint_names, rows, strict=True)),
            max_tilt=policy.contract.guard.max_tilt,
            hanging=policy.contract.guard.hanging,
            needs=sorted(policy.needs),
            inputs={name: size for name, size in policy.inputs.items() if name not in elsewhere},
            sensors={name: s.simulate for name, s in specs.items() if s.simulate and simulated},
            duration=policy.motion_time if stops else None,
            twist_range=_twist_range(policy),
        )

    def same_policy(self, other: "Profile") -> bool:
        return self.model_copy(update={"waiting_for": other.waiting_for}) == other

    def stand_command(self, joint_names: Sequence[str]) -> MotorCommand:
        if odd := sorted(set(joint_names) ^ set(self.stand)):
            problem = f"policy and robot disagree on {', '.join(odd)}; give both one robot file"
            raise InputError(problem)
        command = MotorCommand.zeros(len(joint_names))
        command.target_pos, command.kp, command.kd = np.array(
            [self.stand[n] for n in joint_names]
        ).T
        return command


def _twist_range(policy: "Policy") -> list[tuple[float, float]] | None:
    if policy.contract.command.kind != "twist":
        return None
    ends = np.nan_to_num(policy.command_range[:, :3], neginf=-UNSTATED_SPEED, posinf=UNSTATED_SPEED)
    return [(min(low, 0.0), max(high, 0.0)) for low, high in ends.T.tolist()]
