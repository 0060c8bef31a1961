"""Standing up, stopping and switching, on the plant."""

import numpy as np
import pytest
from support.bundles import write_bundle
from support.cases import Case

from simreal_deploy import InputError, Policy, World
from simreal_deploy.analysis.check import check
from simreal_deploy.analysis.evaluation.evaluate import evaluate
from simreal_deploy.analysis.evaluation.format import as_text
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.rollout.packed_files import PackedFiles
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.rollout.switch import SwitchRollout, require_switchable
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal

FORWARD = np.array([1.0, 0.0, 0.0])


def watch(rollout, seconds, command=FORWARD):
    """The base's heights, its largest tilt, and its fastest rise and fall."""
    rows = []
    for _ in range(round(seconds / rollout.plant.period)):
        rollout.tick(command)
        rows.append(rollout.plant.truth[0].copy())
    truth = np.array(rows)
    speed = (truth[10:, 2] - truth[:-10, 2]) / (10 * rollout.plant.period)
    tilt = np.arccos(1 - 2 * (truth[:, 4] ** 2 + truth[:, 5] ** 2)).max()
    return truth[:, 2], tilt, speed.max(), -speed.min()


@pytest.fixture
def walk(go2):
    return Policy.load("go2_walk", go2)


def test_a_go2_rises_walks_lies_down_and_rises_again(walk):
    rollout = SingleRollout(walk, World.load("realistic"), rise=True)
    height, tilt, rise, _ = watch(rollout, 3.7)
    assert (height[0] < 0.13, height[-1] > 0.3, tilt < 0.1, rise < 0.3) == (True,) * 4
    watch(rollout, 2)
    rollout.guard.stop()
    height, tilt, _, fall = watch(rollout, 6)
    assert (height[-1] < 0.1, tilt < 0.2, fall < 0.4) == (True,) * 3
    assert (rollout.guard.mode, rollout.guard.at_rest) == (Mode.PASSIVE, True)
    rollout.loop.requests.carry_out("stand", rollout.time)
    height, tilt, rise, _ = watch(rollout, 3.2)
    assert (height[-1] > 0.3, tilt < 0.15, rise < 0.3) == (True,) * 3


def test_a_refused_stand_does_not_set_a_robot_upright_and_the_gantry_does(walk):
    rollout = SingleRollout(walk)
    next(rollout.run(FORWARD))
    requests = rollout.loop.requests
    rollout.guard.trip(Fault(Cause.ESTOP, ""))
    rollout.plant.hold(np.array([0, 0, 0.2, 0.1, 0.995, 0, 0]), jump=True)
    rollout.plant.release()
    watch(rollout, 0.5)
    requests.carry_out("reset", rollout.time)
    with pytest.raises(Refusal, match="tilted"):
        requests.carry_out("stand", rollout.time)
    assert watch(rollout, 0.1)[1] > 2
    for service in ("gantry/hoist", "stand", "gantry/lower", "gantry/slacken"):
        requests.carry_out(service, rollout.time)
        height, tilt, *_ = watch(rollout, 2.1)
    assert (height[-1] > 0.3, tilt < 0.1, rollout.guard.mode) == (True, True, Mode.STAND)


def test_a_go2_that_is_picked_up_is_noticed(walk):
    rollout = SingleRollout(walk)
    next(rollout.run(FORWARD))
    watch(rollout, 1)
    rollout.loop.requests.carry_out("gantry/hoist", rollout.time)
    watch(rollout, 3)
    assert rollout.guard.fault.cause is Cause.LIFTED


@pytest.mark.slow
def test_a_g1_is_lowered_walks_halts_and_is_passive_once_hoisted(tmp_path):
    case = Case("unitree_rl_lab_g1")
    import_policy(case.source, case.robot, tmp_path / "b")
    rollout = SingleRollout(Policy.load(tmp_path / "b", case.robot), rise=True)
    height, *_ = watch(rollout, 6.5, FORWARD / 2)
    assert height[0] > height[-1] > 0.7
    assert rollout.plant.truth[0, 0] > 0.3
    rollout.guard.stop()
    height, *_ = watch(rollout, 4, FORWARD / 2)
    assert (height.min() > 0.7, abs(rollout.plant.truth[0, 7]) < 0.1) == (True, True)
    assert rollout.guard.awaits_hoist
    rollout.loop.requests.carry_out("gantry/hoist", rollout.time)
    watch(rollout, 3)
    assert (rollout.guard.mode, rollout.guard.fault) == (Mode.PASSIVE, None)


def switching(walk, incoming, seconds=4.0):
    rollout = SwitchRollout(walk, incoming, 1.0)
    for _ in range(round(seconds / rollout.plant.period)):
        rollout.advance(FORWARD[None])
    return rollout


def test_a_switch_waits_until_the_robot_stands(walk):
    rollout = switching(walk, walk.sibling())
    assert rollout.switch_time == pytest.approx(1 + 2.25, abs=0.2)
    assert (rollout.refusal, rollout.terminations) == ("", {})


def test_a_switch_to_a_distant_pose_is_given_up_and_the_robot_walks_on(walk, go2, tmp_path):
    joints = [{"name": name, "kp": 20, "kd": 1, "default": -0.9} for name in go2.joint_names]
    rollout = switching(walk, Policy.load(write_bundle(tmp_path, go2, joints=joints), go2), 7.5)
    assert "rad from the pose" in rollout.refusal
    assert rollout.switch_time is None
    assert rollout.plant.truth[0, 7] > 0.7


@pytest.mark.slow
def test_check_and_evaluate_rehearse_a_switch(go2, walk):
    findings = check(walk, RobotInterface.of(go2), None, "0.5,0,0", 1.0, incoming=walk.sibling())
    levels = {each.kind: each.level for each in findings}
    assert [levels[kind] for kind in ("stand", "stop", "switch")] == ["ok"] * 3
    subject = PackedFiles.of(
        PolicyUnderTest(Sources("go2_walk", "go2", switch_to="go2_walk"))
    ).subject()
    result = evaluate(EvaluationPlan(subject, World(), command="0.5,0,0", duration=5, episodes=1))
    assert 1 + 2.25 <= result.episodes[0].switch_time < 5
    assert "1 made the switch" in as_text(result)


def test_a_switch_to_a_policy_without_its_goal_is_refused(arm, tmp_path):
    first = Policy.load(write_bundle(tmp_path / "a", arm), arm)
    reach = Policy.load(write_bundle(tmp_path / "b", arm, command={"kind": "pose"}), arm)
    with pytest.raises(InputError, match="needs a goal"):
        require_switchable(first, reach)
