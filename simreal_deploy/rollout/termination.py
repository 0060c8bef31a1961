"""Why an episode ends early. The guard cannot tell all: a robot may sink while upright."""

from typing import NamedTuple

from simreal_deploy.policy.binding import rest_commands
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import motion_height
from simreal_deploy.robot.loading.base import has_legs, root_of
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.stability import too_stiff

COLLAPSE = Cause.COLLAPSE.value
DIVERGED = "diverged"
UNSTABLE = "unstable"
REFUSED = "refused"
SYMPTOMS = (Cause.OVERSPEED, Cause.BLOCKED)
COLLAPSED = 0.45  # of the standing height, or of the lowest that its motion asks for


class Termination(NamedTuple):
    cause: str
    """One of the guard's; `refused`; or `diverged` or `unstable`, which only a simulator sees."""
    detail: str

    @classmethod
    def of(cls, fault: Fault) -> "Termination":
        return cls(fault.cause.value, fault.detail)

    @classmethod
    def in_simulation(cls, fault: Fault, plant: Plant, index: int, policy: Policy) -> "Termination":
        """An instability can trip the guard before the plant is sure of it."""
        joints = plant.chatter.joints(index)
        if fault.cause in SYMPTOMS and not joints.any():
            gains = rest_commands(policy.contract, policy.robot)[0]
            joints = too_stiff(policy.robot, gains.kp, gains.kd, plant.draw)
        if (fault.cause in SYMPTOMS and joints.any()) or plant.chatter.found[index]:
            return cls(UNSTABLE, plant.chatter.describe(joints))
        return cls.of(fault)

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}"


def least_height(policy: Policy) -> float:
    """The fraction of its first height below which the base has collapsed; 0 if it never has."""
    robot = policy.robot
    if not (robot.floating and robot.file.guard.min_height):
        return 0.0
    return COLLAPSED * motion_height(policy)


def unfit_base(policy: Policy) -> str:
    """The problem, if the policy has to keep a robot up that cannot fall."""
    contract = policy.contract
    robot = policy.robot
    if robot.floating or contract.guard.hanging:
        return ""
    walks = contract.command.kind == "twist"
    balances = not policy.needs.isdisjoint({"base_quat", "base_ang_vel", "base_lin_vel"})
    legged = has_legs(root_of(robot.source.spec))
    if not ((walks and legged) or (balances and (walks or legged or policy.motion))):
        return ""
    return (
        "the policy moves the robot's base, but that is fixed and could not fall; "
        "put `base: floating` in a robot.yaml"
    )


def sinking(first: float, last: float) -> str:
    return f"the base sank from {first:.2f} m to {last:.2f} m"
