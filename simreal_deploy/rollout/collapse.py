"""When a simulated robot counts as down. The guard cannot tell: it may sink while upright."""

import numpy as np

from simreal_deploy.policy.policy import Policy

COLLAPSED = 0.45  # of the standing height, or of the lowest that its motion asks for


def least_height(policy: Policy) -> float:
    """The share of its first height below which the base has collapsed; 0 if it never has."""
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
