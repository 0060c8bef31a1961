"""What a checkpoint leaves out: the rate, the joints, their units, and where the arm starts."""

import copy
import json
import math

import numpy as np
import pytest
from support import lerobot, needs, robots
from support.lerobot import ENVIRONMENT, JOINTS, NAMES, STATE, act_config, write_checkpoint

from simreal_deploy import InputError, Policy, Robot, RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.feetech.table import STS
from simreal_deploy.drivers.serial_bus.layout import BusLayout
from simreal_deploy.drivers.serial_bus.settings import CALIBRATION_VARIABLE, SerialBusSettings
from simreal_deploy.policy.profile import require_confirmed
from simreal_deploy.robot.wiring import Wiring

CONFIG = act_config(chunk_size=1, n_action_steps=1)


@pytest.fixture
def run(run, tmp_path, monkeypatch):
    """Of a calibrated SO-101."""
    monkeypatch.setenv(CALIBRATION_VARIABLE, str(lerobot.calibration_file(tmp_path)))
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "cache"))
    run.robot = Robot.load("so101")
    return run


def data_set(folder, row=(-5, -95, 90, 60, 0, 2), names=NAMES):
    needs.module("pyarrow")
    info = lerobot.data_set(folder, list(row), names=names, actions=names) / "meta/info.json"
    content = json.loads(info.read_text())
    content["features"][ENVIRONMENT] = {"shape": [2]}
    info.write_text(json.dumps(content))
    return folder


def as_lerobot_reads(counts, unit):
    """After its MotorsBus._normalize, for the calibration file of these tests."""
    fraction = (np.clip(counts, 1000, 3000) - 1000) / 2000
    fraction[1] = 1 - fraction[1]
    arm = (counts - 2000) * 360 / 4095 if unit == "deg" else 200 * fraction - 100
    return np.append(arm[:5], 100 * fraction[5])


@pytest.mark.parametrize("unit", ["deg", "percent"])
def test_the_network_and_the_servos_agree_on_counts_as_under_lerobot(run, unit):
    write_checkpoint(run.folder, CONFIG)
    policy = run.bring(rate=30, lerobot_units=unit)
    assert not policy.contract.guessed
    robot = run.robot
    seats = BusLayout(
        robot, parse(SerialBusSettings, dict(robot.file.drivers["feetech"])), STS
    ).seats
    counts = np.array([1200, 2600, 3050, 2000, 1500, 990])
    state = RobotState.zeros(robot)
    state.joint_pos = [seat.radians(each) for seat, each in zip(seats, counts, strict=True)]
    Wiring(robot).state_to_joints(state)
    state.inputs = {"environment_state": np.array([0.25, 0.5])}
    targets = Wiring(robot).command_to_motors(policy.step(state)).target_pos
    assert policy.observation == pytest.approx(
        [*as_lerobot_reads(counts, unit), 0.25, 0.5], abs=1e-4
    )
    goals = np.array([seat.counts(each) for seat, each in zip(seats, targets, strict=True)])
    assert as_lerobot_reads(goals, unit) == pytest.approx(policy.action, abs=1e-4)


@pytest.mark.parametrize(
    ("middle", "reach", "old", "scale", "guess"),
    [
        (75, 30, False, math.radians(1), ""),
        (70, 30, False, 10 * math.tau / 4096, ""),
        (10, 30, False, math.radians(1), "degrees, LeRobot's default since"),
        (10, 30, True, 10 * math.tau / 4096, "-100..100, LeRobot's default before"),
        (1, 1, False, 1, "the model's radians"),
    ],
)
def test_a_unit_is_evident_or_the_bundle_is_a_guess(run, middle, reach, old, scale, guess):
    stats = lerobot.statistics(CONFIG, [middle, 0, 0, 0, 0, reach], reach)
    write_checkpoint(run.folder, CONFIG, stats, old=old)
    contract = run.bring(rate=30).contract
    assert contract.action.groups[0].scale[0] == pytest.approx(scale, rel=1e-3)
    assert guess in contract.guessed if guess else not contract.guessed
    assert contract.joints[0].default == pytest.approx(middle * scale, abs=1e-3)


def test_without_the_calibration_file_the_grippers_range_is_a_guess(run, monkeypatch):
    monkeypatch.delenv(CALIBRATION_VARIABLE)
    write_checkpoint(run.folder, CONFIG)
    contract = run.bring(rate=30, lerobot_units="deg").contract
    assert "the recorded range of gripper is the model's" in contract.guessed
    (group,) = contract.action.groups
    ends = [group.offset[5], group.offset[5] + 100 * group.scale[5]]
    assert ends == pytest.approx(run.robot.joint_range[5])


@pytest.mark.parametrize("aliases", [{}, {"gripper": "tail"}])
def test_a_gripper_of_another_name_needs_an_alias(run, tmp_path, aliases):
    run.robot = robots.write_robot(tmp_path / "r", robots.WALKER, aliases=aliases)
    config = copy.deepcopy(CONFIG)
    config["input_features"][STATE]["shape"] = config["output_features"]["action"]["shape"] = [3]
    write_checkpoint(run.folder, config, lerobot.statistics(config, [0, 0, 50], 1))
    order = "left,right,tail"
    flags = {"rate": 30, "lerobot_units": "deg", "joint_order": order, "gains": {".*": (5, 1)}}
    contract = run.bring(**flags).contract
    assert ("no joint is LeRobot's gripper" in contract.guessed) != bool(aliases)
    assert contract.action.clip == ({"tail": (0, 100)} if aliases else None)


def test_hardware_refuses_a_bundle_once_the_robot_files_calibration_has_changed(run, tmp_path):
    write_checkpoint(run.folder, CONFIG)
    require_confirmed(run.bring(rate=30, lerobot_units="deg"), simulated=False)
    text = run.robot.path.read_text()
    file = tmp_path / "recalibrated.yaml"
    file.write_text(text.replace("calibration:\n", "calibration:\n  elbow_flex: {direction: -1}\n"))
    policy = Policy.load(run.bundle, Robot.load(file))
    require_confirmed(policy, simulated=True)
    with pytest.raises(InputError, match="another zero or direction of elbow_flex"):
        require_confirmed(policy, simulated=False)


def test_actions_that_are_unlike_the_state_are_a_guess(run):
    stats = lerobot.statistics(CONFIG)
    stats["action"]["mean"] *= 0
    write_checkpoint(run.folder, CONFIG, stats)
    assert "its mean is far from" in run.bring(rate=30, lerobot_units="deg").contract.guessed


def test_a_run_gives_its_last_checkpoint_and_its_data_set_the_rest(run, tmp_path):
    data_set(tmp_path / "cache/me/cubes", names=NAMES[1::-1] + NAMES[2:])
    for step, size in (("900", 4), ("1000", 6)):
        folder = run.folder / "checkpoints" / step / "pretrained_model"
        write_checkpoint(folder, act_config(chunk_size=size, n_action_steps=2))
        (folder / "train_config.json").write_text(
            '{"dataset": {"repo_id": "me/cubes"}, "env": null}'
        )
    (run.folder / "checkpoints/last").symlink_to("1000")
    contract = run.bring(lerobot_units="deg").contract
    assert (contract.rate, contract.action.chunk.length, contract.action.chunk.every) == (20, 6, 2)
    assert contract.action_names == JOINTS[1::-1] + JOINTS[2:]
    start = [joint.default for joint in contract.joints[:4]]  # the first servo here is reversed
    assert start == pytest.approx(np.radians([5, -95, 90, 60]), abs=1e-3)
    assert "the last checkpoint, 1000" in run.assumed
    assert "most typical of 3 demonstrations" in run.assumed


def test_a_start_on_the_end_stops_is_within_the_models_range(run, tmp_path):
    write_checkpoint(run.folder, CONFIG)
    folder = data_set(tmp_path / "set", [0, 0, 105, 0, 0, 0])
    default = run.bring(dataset=folder, lerobot_units="deg").contract.joints[2].default
    assert 0 <= run.robot.joint_range[2, 1] - default < 0.1


@pytest.mark.parametrize(
    ("keys", "chunk"),
    [
        ({}, {"every": 3}),
        ({"n_action_steps": 1, "temporal_ensemble_coeff": 0.01}, {"ensemble": 0.01}),
    ],
)
def test_chunks_are_inferred_in_the_background(run, keys, chunk):
    write_checkpoint(run.folder, act_config(**keys))
    stated = run.bring(rate=30).contract.action.chunk.model_dump(exclude_defaults=True)
    assert stated == {"length": 6, "background": True, "first": "whole", **chunk}


@pytest.mark.parametrize(
    ("names", "flags", "problem"),
    [
        (None, {}, "does not state its rate; give the data set's folder as --dataset"),
        (None, {"rate": 30, "lerobot_units": "rad"}, "is rad, but gripper reaches 70"),
        (None, {"rate": 30, "joint_order": "gripper"}, "gives 1 joints"),
        ([f"main_{joint}" for joint in JOINTS], {}, "calibration before mid-2025"),
        (["ee.x", *NAMES[1:]], {}, "ee.x: only joint positions"),
        (["base.pos", *NAMES[1:]], {}, "unknown joint 'base'.*--joint-order"),
        (NAMES[:5], {}, rf"features.{STATE}: has the shape \[5\], not \[6\]"),
    ],
)
def test_what_cannot_be_known_is_asked_for(run, tmp_path, names, flags, problem):
    write_checkpoint(run.folder, CONFIG)
    folder = data_set(tmp_path / "set", [0] * len(names), names) if names else None
    with pytest.raises(InputError, match=problem):
        run.bring(dataset=folder, **flags)
