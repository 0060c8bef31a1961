"""Compares a bundle with a robot, without running either."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.driver import Driver, Simulator
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.binding import rest_commands
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of, require_confirmed
from simreal_deploy.robot.robot import POSE_SLACK
from simreal_deploy.rollout.termination import unfit_base
from simreal_deploy.safety.monitors import unwatched_fall
from simreal_deploy.safety.profile import UNSTATED_SPEED
from simreal_deploy.servo.policy_base import PolicyBase
from simreal_deploy.sim.stability import too_stiff

MOTION_SLACK = 0.5  # rad or m: a retargeted motion may overreach
GAIN_RATIO = 2.0


def robot_fit(policy: Policy, interface: RobotInterface) -> list[Finding]:
    contract = policy.contract
    joints = f"{len(contract.joints)} of the policy and {len(contract.held_joints)} held, by name"
    findings = [
        Finding("ok", "joints", joints),
        *hazards(policy, interface.driver),
        *_start(policy, interface),
    ]
    for kind, found, fine in (
        ("limits", _limits(policy), "the robot file states every torque and speed limit"),
        ("gains", _gains(policy), "every driven joint has gains that can move it"),
        ("inputs", _inputs(policy, interface), "joint encoders and an IMU give all that it reads"),
    ):
        findings += list(found) or [Finding("ok", kind, fine)]
    return findings


def _named(policy: Policy, where: Flags) -> str:
    return listed(policy.robot.joint_names[index] for index in np.flatnonzero(where))


def hazards(policy: Policy, driver: Driver) -> Iterator[Finding]:
    """What a run refuses, or at least says, before it starts."""
    robot = policy.robot
    stand = policy.stand_command
    command = policy.contract.command
    excess = np.abs(stand.target_pos - np.clip(stand.target_pos, *robot.joint_range.T))
    if (outside := (excess > POSE_SLACK) & (stand.kp > 0)).any():
        yield failure(
            "limits",
            f"joints: the default pose is up to {excess[outside].max():.2f} outside the range of "
            f"{_named(policy, outside)}; check its unit, order and signs, and the robot's variant",
        )
    if problem := unfit_base(policy):  # to run on a stand is the user's choice, if it is stated
        yield Finding("warning" if robot.file.base else "failure", "base", problem)
    if root := policy.contract.root:
        yield from (Finding("ok", "root", text) for text in PolicyBase(driver, root).assumptions)
    named = [robot.index(joint.name) for joint in policy.contract.all_joints]
    if (unnamed := ~np.isin(np.arange(len(robot.joint_names)), named)).any():
        text = f"the bundle does not name {_named(policy, unnamed)}, so the model's gains hold it"
        yield Finding("warning", "joints", f"{text} at rest; held_joints sets others")
    for network in (stage.network for stage in policy.stages):
        if network.spec.noise is None and network.draws_at_random:
            yield failure(
                "network",
                f"{network.path.name} draws at random, as with exploration noise or dropout; in "
                "its `network`, set `noise: remove` to run its mean, or `noise: keep` if it must",
            )
    if policy.motion:
        span = policy.motion.joint_span
        if (
            wild := (np.abs(span - np.clip(span, *robot.joint_range.T)) > MOTION_SLACK).any(axis=0)
        ).any():
            text = f"motion: it goes far outside the range of {_named(policy, np.asarray(wild))}"
            yield failure("limits", f"{text}; check its unit and the order of its columns")
    if robot.safe_state == "hold":
        on_hardware = not isinstance(driver, Simulator)
        unstated = np.isnan(robot.safe_kp)
        remedy = f"set joints.safe_kp and safe_kd in {robot.path}"
        if (limp := unstated & (stand.kp == 0)).any():
            text = f"nothing holds {_named(policy, limp)} in a fault, as its kp is zero; {remedy}"
            yield Finding("failure" if on_hardware else "warning", "safe_state", text)
        elif on_hardware and unstated.any():
            text = f"nothing holds {_named(policy, unstated)} before the first stand; {remedy}"
            yield Finding("warning", "safe_state", text)
    if policy.contract.guard.hanging and robot.floating and not isinstance(driver, Simulator):
        text = "the robot hangs with its base fixed; on the ground, this bundle would throw it over"
        yield Finding("warning", "hanging", text)
    kinds = {group.type for group in policy.contract.action.groups} & {"velocity", "torque"}
    if driver.position_only and kinds:
        text = f"action: these motors take no {listed(sorted(kinds))} command; train with positions"
        yield failure("actions", text)
    if policy.contract.action.cancel_gravity and driver.position_only:
        text = (
            "action.cancel_gravity: these motors take no torque; remove it, or train with gravity"
        )
        yield failure("actions", text)
    elif policy.contract.action.cancel_gravity and not isinstance(driver, Simulator):
        text = "action.cancel_gravity: if the arm's own controller does so too, it rises; remove it"
        yield Finding("warning", "actions", text)
    unstated_speeds = [name for name in command.names[:3] if name not in command.ranges]
    if command.kind == "twist" and unstated_speeds:
        text = (
            f"the bundle has no range for {listed(unstated_speeds)}, so each is held within "
            f"{UNSTATED_SPEED:g} m/s or rad/s; add training's as command.ranges in policy.yaml"
        )
        yield Finding("warning", "commands", text)


def _start(policy: Policy, interface: RobotInterface) -> Iterator[Finding]:
    """What this driver, or its guard, would refuse."""
    problem = unwatched_fall(policy.robot, interface.traits.signals)
    if problem and not policy.contract.guard.hanging:
        yield failure("start", problem)
    refusals = map(interface.driver.refusal, rest_commands(policy.contract, policy.robot))
    if refusal := next(filter(None, refusals), ""):
        yield failure("start", refusal)


def _limits(policy: Policy) -> Iterator[Finding]:
    robot = policy.robot
    unstated = [each.max_torque is None or each.max_speed is None for each in robot.settings]
    if any(unstated):
        joints = "all joints" if all(unstated) else _named(policy, np.array(unstated))
        text = f"hardware needs max_torque and max_speed in the robot file, for {joints}"
        yield Finding("warning", "limits", text)


def _gains(policy: Policy) -> Iterator[Finding]:
    robot = policy.robot
    contract = policy.contract
    kp, kd = np.zeros((2, len(robot.joint_names)))
    for joint in contract.all_joints:
        kp[robot.index(joint.name)] = joint.kp
        kd[robot.index(joint.name)] = joint.kd
    limp = np.zeros(kp.size, bool)
    for group in contract.action.groups:
        driven = [robot.index(n) for n in group.joints or (each.name for each in contract.joints)]
        if group.type != "torque":
            limp[driven] |= (kd if group.type == "velocity" else kp)[driven] == 0
    if limp.any():
        yield failure("gains", f"zero gain makes the actions of {_named(policy, limp)} do nothing")
    elif (kp == 1).all() and not kd.any():
        yield failure("gains", "kp 1 and kd 0 everywhere are placeholders; write training's gains")
    passive = robot.source.model.dof_damping[robot.source.model.jnt_dofadr[robot.joint_ids]]
    if (undamped := (kp > 0) & (kd == 0) & (passive == 0)).any():
        text = f"{_named(policy, undamped)} have stiffness but no damping, and may oscillate"
        yield Finding("warning", "gains", text)
    if (stiff := too_stiff(robot, kp, kd)).any():
        yield Finding(
            "warning",
            "gains",
            f"kp of {_named(policy, stiff)} can make the simulation unstable; raise "
            "joints.armature or damping in the robot file, or shorten the model's time step",
        )
    in_model = np.array([robot.source.gains(joint)[0] for joint in robot.joint_ids])
    unlike = (
        (in_model > 1) & (kp > 0) & ((kp > GAIN_RATIO * in_model) | (GAIN_RATIO * kp < in_model))
    )
    if unlike.any():
        text = f"kp of {_named(policy, unlike)} is far from the model's own; is it in other units?"
        yield Finding("warning", "gains", text)


def _inputs(policy: Policy, interface: RobotInterface) -> Iterator[Finding]:
    if guessed := policy.contract.guessed:
        yield Finding("warning", "guessed", f"{guessed}; hardware refuses it until it is confirmed")
    try:
        require_confirmed(policy, simulated=bool(interface.simulator))
        require_signals(
            interface.driver,
            profile_of(policy, simulated=bool(interface.simulator)),
            interface.signals,
        )
    except InputError as error:
        yield failure("inputs", str(error))
        return
    if estimated := sorted(ESTIMATED & policy.needs):
        text = f"no robot measures {listed(estimated)}; on hardware it is an estimate"
        yield Finding("warning", "inputs", text)
    if "joint_temperature" in policy.needs:
        yield Finding("warning", "inputs", "on hardware, the motors have to report temperatures")
    for name, spec in policy.contract.inputs.items():
        source = f"the topic {spec.topic}" if spec.topic else "the driver"
        yield Finding("warning", "inputs", f"on hardware, {name} has to come from {source}")
    for name, image in policy.contract.images.items():
        source = f"a camera on {image.topic}" if image.topic else "a camera, named with --camera"
        yield Finding("warning", "inputs", f"on hardware, {name} has to come from {source}")
