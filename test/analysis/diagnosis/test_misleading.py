"""Logs on which a plausible finding would be false."""

import numpy as np
import pytest
from support.bundles import write_bundle
from support.planted import record_run
from support.rollout_bag import record_fleet

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.report.body_sections import faults
from simreal_deploy.analysis.report.build import build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import LogOptions
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

NAMES = ["shoulder", "elbow"]


def surveyed(tmp_path, time, robot=None, **columns):
    np.savez(tmp_path / "log.npz", time=time, joint_names=NAMES, **columns)
    return survey_log(tmp_path / "log.npz", LogOptions(robot=robot))


def waves(time, frequency, size):
    return size * np.sin(2 * np.pi * frequency * time[:, None] + [0, 1])


def late_motors(tmp_path, delay, seconds):
    """Motors that obey random steps so many s late, besides the one row that any command takes."""
    time = np.arange(round(200 * seconds)) / 200
    lag = round(200 * delay) + 1
    steps = np.random.default_rng(0).normal(0, 0.02, (len(time) + lag, 2)).cumsum(axis=0)
    targets = steps.repeat(4, axis=0)[: len(time) + lag]
    pos = waves(time, 0.7, 0.05)
    vel = np.gradient(pos, time, axis=0)
    torque = 20 * (targets[:-lag] - pos) - 0.5 * vel
    motion = {"joint_pos": pos, "joint_vel": vel, "joint_torque": torque}
    survey = surveyed(
        tmp_path, time, target_pos=targets[lag:], kp=[20, 20], kd=[0.5, 0.5], **motion
    )
    return diagnose(survey).findings


@pytest.mark.parametrize("delay", [0.04, 0.095, 0.12, 0.15, 0.25, 0.4, 1.5])
def test_a_delay_is_measured_however_long(tmp_path, delay):
    (finding,) = late_motors(tmp_path, delay, 6)
    assert (finding.kind, finding.size) == ("delay", pytest.approx(delay, abs=0.003))


@pytest.mark.parametrize("delay", [2.005, 2.02, 3.0])
def test_the_end_of_the_search_is_no_measurement(tmp_path, delay):
    for finding in late_motors(tmp_path, delay, 6):
        assert finding.size is None
        assert "at least" in finding.evidence


@pytest.mark.slow
def test_a_walker_that_falls_of_a_long_delay_does_not_blame_its_policy(tmp_path):
    subject = PolicyUnderTest(Sources("go2_walk", "go2"))
    rollout = BatchRollout(subject, parse(World, {"command_delay": 0.4}), [1])
    bag = record_fleet(tmp_path / "bag", subject, rollout, np.array([[0.5, 0, 0]]), 2.0)
    first = diagnose(survey_log(bag, LogOptions())).findings[0]
    assert (first.kind, first.size) == ("delay", pytest.approx(0.4, abs=0.005))


def test_limp_motors_are_no_frozen_encoder_and_no_fault_of_the_policy(tmp_path):
    time = np.arange(250) / 50
    target = waves(time, 3, 0.8)
    pos = np.where(time[:, None] < 1, target, 0.0)
    pos[::20, 0] += 1e-5  # the last digit flickers
    pos[:, 1] += 1e-5 * (np.arange(250) % 2)
    result = diagnose(surveyed(tmp_path, time, joint_pos=pos, target_pos=target))
    (finding,) = result.findings
    assert (finding.layer, finding.kind) == ("control", "unresponsive")
    assert finding.time == pytest.approx(1, abs=0.05)
    unpowered = surveyed(
        tmp_path, time, joint_pos=pos, target_pos=target, torque_enable=np.zeros((250, 2))
    )
    assert "unresponsive" not in [each.kind for each in diagnose(unpowered).findings]


def test_a_freeze_that_the_log_cuts_short_has_only_a_least_length(tmp_path):
    time = np.arange(300) / 100
    pos = waves(time, 0.4, 0.5) + np.random.default_rng(0).normal(0, 1e-4, (300, 2))
    pos[200:, 1] = pos[200, 1]
    (finding,) = diagnose(surveyed(tmp_path, time, joint_pos=pos)).findings
    assert "for at least 0.99 s" in finding.evidence


def test_without_a_bundle_a_gaits_harmonic_is_no_oscillation_but_ringing_is(tmp_path):
    time = np.arange(300) / 50
    fast = waves(time, 9, 0.2)
    gait = waves(time, 3, 0.7) + fast
    result = diagnose(surveyed(tmp_path, time, joint_pos=gait, target_pos=gait))
    assert result.findings == []
    assert "at 9 Hz" in result.assumed[-1]
    reach = waves(time, 0.25, 0.7) + fast
    (finding,) = diagnose(surveyed(tmp_path, time, joint_pos=reach, target_pos=reach)).findings
    assert (finding.kind, finding.size) == ("oscillation", pytest.approx(0.14, abs=0.01))


def test_the_diagnosis_and_the_table_give_one_fraction_of_saturation(tmp_path):
    robot = Robot.load("two_link_arm")
    time = np.arange(2000) / 100
    torque = np.zeros((2000, 2))
    torque[700:950, 1] = robot.max_torque[1]
    survey = surveyed(tmp_path, time, robot, joint_pos=waves(time, 0.4, 0.5), joint_torque=torque)
    (finding,) = (each for each in diagnose(survey).findings if each.kind == "saturation")
    assert finding.size == 0.125
    page = build_report(survey)
    assert "for 12.5% of the log" in finding.evidence
    assert any("elbow the longest, for 12.5% of the log" in each.text for each in page.findings)
    assert ">12.5%<" in page.html()


def test_a_fault_plots_the_joints_that_strained_just_before_it(tmp_path):
    robot = Robot.load("so101")
    time = np.arange(600) / 100
    torque = np.zeros((600, 6))
    torque[150, :2] = 0.9 * robot.max_torque[:2]
    torque[460:500, 3:5] = 0.5 * robot.max_torque[3:5]
    columns = {"joint_pos": 0 * torque, "joint_torque": torque}
    modes = np.where(time < 5, "run", "fault")
    np.savez(tmp_path / "log.npz", time=time, joint_names=robot.joint_names, mode=modes, **columns)
    survey = survey_log(tmp_path / "log.npz", LogOptions(robot=robot))
    html = build_report(survey, [faults]).html()
    assert [name for name in robot.joint_names if name in html] == robot.joint_names[3:5]


def test_a_swing_is_judged_against_the_policys_own_rehearsal(tmp_path):
    # The actions turn by a quarter of a circle at each tick, which is 12.5 Hz.
    turn = [[0, 1], [-1, 0]]
    robot = Robot.load("two_link_arm")
    soft = [{"name": name, "kp": 1, "kd": 0.3} for name in robot.joint_names]
    bundle = write_bundle(tmp_path / "bundle", robot, ["last_action"], turn, [0.3, 0], joints=soft)
    subject = PolicyUnderTest(Sources(bundle, "two_link_arm"))
    results = {}
    for kind in ("healthy", "oscillation"):
        record_run(tmp_path / kind, subject, kind, 1, 2.0, "elbow", scale=1.6)
        results[kind] = diagnose(survey_log(tmp_path / kind, LogOptions()))
    assert results["healthy"].findings == []
    assert "near the policy's habit" in results["healthy"].assumed[-1]
    first = results["oscillation"].findings[0]
    assert (first.kind, first.joint) == ("oscillation", "elbow")
    assert "in a rehearsal on healthy robots" in first.evidence


def test_real_failed_runs_get_the_finding_that_their_plots_show(shared):
    """In three, the Go2 sinks and lies still under moving targets. In the last, it trots."""
    options = LogOptions(robot=Robot.load("go2"))
    logs = sorted((shared / "logs/go2_policy_bringup").glob("*.npz"))
    found = [[each.kind for each in diagnose(survey_log(log, options)).findings] for log in logs]
    assert [kinds[:1] for kinds in found] == [["unresponsive"]] * 3 + [[]]
    assert not any("frozen" in kinds for kinds in found)
