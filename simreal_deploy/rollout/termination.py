"""Why an episode ends early. The guard cannot tell all: a robot may sink while upright."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.policy.policy import Policy
from simreal_deploy.safety.modes import Fault

COLLAPSE = "collapse"
DIVERGED = "diverged"
COLLAPSED = 0.45  # of the standing height, or of the lowest that its motion asks for


class Termination(NamedTuple):
    cause: str
    """One of the guard's, or `collapse` or `diverged`, which only a simulator sees."""
    detail: str

    @classmethod
    def of(cls, fault: Fault) -> "Termination":
        return cls(fault.cause.value, fault.detail)

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}"


def least_height(policy: Policy) -> float:
    """The fraction of its first height below which the base has collapsed; 0 if it never has."""
    contract = policy.contract
    motion = policy.motion
    if not policy.robot.floating:
        return 0.0
    if motion and contract.motion and contract.motion.anchor:
        heights = np.array(motion.anchor_poses)[:, 2]
        return COLLAPSED * max(float(heights.min() / heights[0]) if heights[0] > 0 else 1.0, 0.0)
    return 0.0 if contract.guard.max_tilt else COLLAPSED  # such a one may be meant to get down


def sinking(first: float, last: float) -> str:
    return f"the base sank from {first:.2f} m to {last:.2f} m"
