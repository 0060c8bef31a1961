"""Writes a world's motors into a model's actuators, as far as those can hold them."""

import math

import mujoco
import numpy as np

from simreal_deploy.sysid.export.ledger import Ledger

_GAIN_KEYS = ("joints.kp_scale", "joints.kd_scale")
_AFFINE = mujoco.mjtBias.mjBIAS_AFFINE


def calibrate_motors(spec: mujoco.MjSpec, ledger: Ledger, period: float) -> None:
    """The ledger's world has numbers only. `period` is s of the servo tick."""
    robot = ledger.robot
    ledger.take("joints.strength", "joints.servo_kp", "joints.servo_kd")
    if not spec.actuators:
        ledger.note("the model has no actuators, so each joint gets a torque motor")
    own = robot.source.actuators()
    servos = []
    motors = [
        [spec.actuators[at] for at in own[joint]] if own else [_add_motor(spec, name, limit)]
        for joint, name, limit in zip(
            robot.joint_ids.tolist(), robot.joint_names, robot.model_max_torque, strict=True
        )
    ]
    for joint, actuators in enumerate(motors):
        if ledger.value("joints.servo_kp", joint).centre > 0:
            _make_servo(actuators, ledger, joint)
            servos.append(joint)
    if servos:
        ledger.note(f"the ctrl of {ledger.joints(servos)} is a target position, for its servo")
    # A torque motor's gains, and the PD law that a delay must not reach, are outside the model.
    steered = [at for at, each in enumerate(motors) if all(a.biastype == _AFFINE for a in each)]
    delay = 0.0
    if steered:
        keys = [key for key in (*_GAIN_KEYS, "command_delay") if ledger.take(key)]
        delay = round(ledger.value("command_delay").centre / period) * period
        if keys and (others := sorted(set(range(len(motors))) - set(steered))):
            ledger.note(f"the torque motors of {ledger.joints(others)} lack {', '.join(keys)}")
    for joint, actuators in enumerate(motors):
        strength = ledger.value("joints.strength", joint).centre
        scales = [
            ledger.value(key, joint).centre if joint in steered else 1.0 for key in _GAIN_KEYS
        ]
        for actuator in actuators:
            _scale(actuator, strength, *scales)
            if delay and joint in steered:
                actuator.delay = delay
                actuator.nsample = math.ceil(delay / spec.option.timestep) + 1
        if strength:
            spec.joint(robot.joint_names[joint]).actfrcrange *= strength


def _add_motor(spec: mujoco.MjSpec, joint: str, limit: float) -> mujoco.MjsActuator:
    motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    if math.isfinite(limit):
        motor.ctrlrange = [-limit, limit]
    return motor


def _make_servo(actuators: list[mujoco.MjsActuator], ledger: Ledger, joint: int) -> None:
    kp, kd = (ledger.value(f"joints.servo_{gain}", joint).centre for gain in ("kp", "kd"))
    limit = ledger.robot.model_max_torque[joint]
    for actuator in actuators:  # all but the first fall idle, and keep their places in ctrl
        actuator.gainprm[:] = 0.0
        actuator.biasprm[:] = 0.0
        actuator.gaintype = mujoco.mjtGain.mjGAIN_FIXED
        actuator.biastype = _AFFINE
    servo = actuators[0]
    servo.gear[0] = 1.0
    servo.gainprm[0] = kp
    servo.biasprm[1:3] = (-kp, -kd)
    servo.ctrllimited = False
    servo.ctrlrange = [0.0, 0.0]
    servo.inheritrange = 0.0
    servo.forcelimited = bool(np.isfinite(limit))
    servo.forcerange = [-limit, limit] if np.isfinite(limit) else [0.0, 0.0]


def _scale(actuator: mujoco.MjsActuator, strength: float, kp: float, kd: float) -> None:
    """Its gain multiplies a target position or, where it has no stiffness, a target speed."""
    actuator.gainprm[0] *= strength * (kp if actuator.biasprm[1] else kd)
    actuator.biasprm[:3] *= strength * np.array([1.0, kp, kd])
    if strength:  # a range of zero would stand for no limit
        actuator.forcerange *= strength
