"""Describes a policy to the guard, which knows nothing of bundles."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import operator_range
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.safety.profile import Profile, policy_name

# rad. Training ends an episode at about this error, and the IMU need not be on the anchor.
TILT_MARGIN = 0.7


def profile_of(policy: Policy, token: int = 0, *, simulated: bool = False) -> Profile:
    specs = policy.contract.inputs
    motion = policy.contract.motion
    elsewhere = [name for name, spec in specs.items() if spec.from_topic(simulated=simulated)]
    maps = policy.robot.floating and any(specs[name].cloud for name in elsewhere)
    stops = motion is not None and motion.at_end == "stop"
    own = [joint.name for joint in policy.contract.joints]
    stand = policy.stand_command
    rows = zip(stand.target_pos.tolist(), stand.kp.tolist(), stand.kd.tolist(), strict=True)
    return Profile(
        token=token,
        name=policy_name(policy.bundle.folder.resolve().name),
        folder=str(policy.bundle.folder.resolve()),
        period=policy.period,
        stand=dict(zip(policy.robot.joint_names, rows, strict=True)),
        max_tilt=policy.contract.guard.max_tilt,
        motion_tilt=motion_tilt(policy) + TILT_MARGIN,
        motion_height=motion_height(policy),
        hanging=policy.contract.guard.hanging,
        needs=sorted(policy.needs | ({"base_pos", "base_quat"} if maps else set())),
        root=policy.contract.root or "",
        inputs={name: size for name, size in policy.inputs.items() if name not in elsewhere},
        sensors={name: s.simulate for name, s in specs.items() if s.simulate and simulated},
        ik=[(each.joints or own, each.ik) for each in policy.contract.action.groups if each.ik],
        duration=policy.motion_time if stops else None,
        chord=policy.contract.chord or "",
        twist_range=_twist_range(policy),
    )


def require_confirmed(policy: Policy, *, simulated: bool) -> None:
    """Refuse guessed or outdated conventions, except in the simulator. An emulator is not that."""
    if policy.contract.guessed and not simulated:
        raise InputError(
            f"its conventions are a guess ({policy.contract.guessed}), so it runs only in "
            "simulation; import it again with what policy.yaml's `Assumed` lines ask for, or with "
            "the --trace of `simreal capture` or of training; or compare policy.yaml with the "
            "authors' code and import it with --confirm",
            file=policy.bundle.path,
            field="guessed",
        )
    robot = policy.robot
    wiring = Wiring(robot)
    for name, stated in {} if simulated else policy.contract.calibration.items():
        with located(policy.bundle.path, "calibration"):
            at = robot.index(name)
            if (wiring.zero[at], wiring.direction[at]) != (stated.zero, stated.direction):
                raise InputError(
                    f"it was imported with another zero or direction of {name} than {robot.path} "
                    "has, so the joint would go elsewhere than in the demonstrations; import it "
                    "again. If this is another arm, and both were calibrated, remove this key"
                )


def _anchor_poses(policy: Policy) -> Floats | None:
    """(ticks, 7) of its motion's anchor body, if it has one."""
    motion = policy.contract.motion
    return (
        np.array(policy.motion.anchor_poses) if policy.motion and motion and motion.anchor else None
    )


def motion_tilt(policy: Policy) -> float:
    """The most rad that its motion's frames lean."""
    if (poses := _anchor_poses(policy)) is None:
        return 0.0
    down = gravity_direction(poses[:, 3:].T)[2]
    return float(np.arccos(np.clip(-down, -1.0, 1.0)).max())


def motion_height(policy: Policy) -> float:
    """The lowest that its motion's frames hold the robot, as a fraction of the first frame."""
    if (poses := _anchor_poses(policy)) is None or poses[0, 2] <= 0:
        return 1.0
    return max(float(poses[:, 2].min() / poses[0, 2]), 0.0)


def _twist_range(policy: Policy) -> list[tuple[float, float]] | None:
    if policy.contract.command.kind != "twist":
        return None
    return [(low, high) for low, high in operator_range(policy)[:, :3].T.tolist()]
