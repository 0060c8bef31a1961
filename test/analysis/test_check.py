import itertools
import json

import numpy as np
import pytest
from support import robots
from support.bundles import write_bundle
from support.stack import simreal
from typer.testing import CliRunner

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.analysis.check import check
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.analysis.timing import timing
from simreal_deploy.cli.main import app
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.traces.trace import Trace
from simreal_deploy.traces.writer import TraceWriter

WEIGHTS = np.array([[1.0, 0.5], [-0.3, 1.0], [0.1, 0.0], [0.0, 0.2]]) / 10


def joints(**elbow):
    return [{"name": "shoulder", "kp": 20, "kd": 1}, {"name": "elbow", "kp": 20, "kd": 1, **elbow}]


def failures(robot, folder, duration=1, **contract):
    policy = Policy.load(write_bundle(folder, robot, **contract), robot)
    found = check(policy, RobotInterface.of(robot), None, "", duration)
    return {each.kind: each.text for each in found if each.level == "failure"}


def test_a_sound_bundle_has_no_failure(arm, tmp_path):
    assert failures(arm, tmp_path / "b") == {}


@pytest.mark.parametrize(
    ("contract", "kind", "words"),
    [
        ({"joints": joints(default=46)}, "limits", "outside the range of elbow"),
        ({"joints": joints(kp=0)}, "gains", "actions of elbow do nothing"),
        ({"terms": [{"term": "input", "name": "smell", "size": 2}]}, "inputs", "smell"),
        ({"bias": np.nan}, "rehearsal", "bad_command"),
    ],
)
def test_a_misfit_fails(arm, tmp_path, contract, kind, words):
    assert words in failures(arm, tmp_path / "b", **contract)[kind]


def test_a_rehearsal_that_is_not_possible_fails(arm, tmp_path):
    inputs = {"inputs": {"smell": {"topic": "nose"}}}
    terms = [{"term": "input", "name": "smell", "size": 2}]
    assert "smell" in failures(arm, tmp_path / "a", terms=terms, **inputs)["rehearsal"]
    assert "--command" in failures(arm, tmp_path / "b", command={"kind": "pose"})["rehearsal"]


def test_a_goal_for_the_rehearsal_is_drawn_from_the_ranges(arm, tmp_path):
    command = {"kind": "pose", "ranges": {axis: [0.1, 0.2] for axis in "xyz"}}
    policy = Policy.load(write_bundle(tmp_path / "b", arm, command=command), arm)
    *_, last = check(policy, RobotInterface.of(arm), None, "", 0.1)
    assert (last.level, last.kind) == ("ok", "rehearsal")
    assert "at command 0.1" in last.text


def test_without_a_rehearsal_nothing_has_passed():
    command = "check two_link_wave --robot two_link_arm --duration 0"
    done = CliRunner().invoke(app, [*command.split(), "--json"])
    assert (done.exit_code, json.loads(done.stdout)["passed"]) == (0, False)
    assert CliRunner().invoke(app, command.split()).stdout.endswith("but not rehearsed\n")


class Weak(Driver):
    """It has no IMU, and takes no kp over 10."""

    read = write = None

    def refusal(self, command):
        return "kp is over 10" if command.kp.max() > 10 else ""


@pytest.mark.parametrize(("model", "words"), [(robots.ARM, "over 10"), (robots.WALKER, "IMU")])
def test_a_policy_that_the_driver_cannot_start_fails(tmp_path, model, words):
    robot = robots.write_robot(tmp_path / "r", model)
    policy = Policy.load(write_bundle(tmp_path / "b", robot), robot)
    interface = RobotInterface(DriverConfig(str(robot.path), "weak"), robot, Weak(robot, {}))
    found = [each for each in check(policy, interface, None, "", 0) if each.kind == "start"]
    assert found[0].level == "failure"
    assert words in found[0].text


def test_a_walking_policy_is_not_judged_on_a_fixed_base(tmp_path):
    robot = robots.write_robot(tmp_path / "r", robots.BIPED.replace("<freejoint/>", ""))
    found = failures(robot, tmp_path / "b", command={"kind": "twist"})
    assert "base: floating" in found["base"]
    with pytest.raises(InputError, match=r"robot.yaml: base: .*could not fall"):
        PolicyUnderTest(Sources(tmp_path / "b", robot.path)).fit(World())


def test_a_robot_that_collapses_fails_its_rehearsal(tmp_path):
    robot = robots.write_robot(tmp_path / "r", robots.WALKER)
    assert (
        "collapse: the base is"
        in failures(robot, tmp_path / "b", 2, bias=[-1.5, -1.5, 1.5])["rehearsal"]
    )


@pytest.mark.parametrize(
    ("seconds", "level"), [(1e-3, "ok"), (0.015, "warning"), (0.03, "failure")]
)
def test_a_tick_is_judged_against_the_period(arm, tmp_path, seconds, level):
    policy = Policy.load(write_bundle(tmp_path / "b", arm), arm)
    assert timing(policy, itertools.count(0, seconds).__next__).level == level


def log(policy, path, noise=0.0):
    robot = policy.robot
    random = np.random.default_rng(0)
    writer = TraceWriter(robot.joint_names, policy.period, 20, 1)
    state = RobotState.zeros(robot)
    for _ in range(100):
        joints = dict(zip(("joint_pos", "joint_vel"), random.normal(size=(2, 2)), strict=True))
        state.joint_pos = joints["joint_pos"]
        state.joint_vel = joints["joint_vel"] + noise * random.normal(size=2)
        targets = policy.step(state).target_pos
        writer.add(
            **joints, observation=policy.observation, action=policy.action, target_pos=targets
        )
    writer.save(path)
    return Trace.read(path, robot)


@pytest.fixture
def make(arm, tmp_path):
    def make(name, velocity=(), observation=(), group=(), weights=WEIGHTS):
        terms = ["joint_pos", {"term": "joint_vel", **dict(velocity)}]
        contract = {"observations": {"obs": {"terms": terms, **dict(observation)}}}
        contract["action"] = {"groups": [dict(group)]}
        return Policy.load(write_bundle(tmp_path / name, arm, (), weights, **contract), arm)

    return make


@pytest.mark.parametrize(
    ("training", "kind", "words"),
    [
        ({"velocity": {"scale": 57.3}}, "scale", "degrees for radians"),
        ({"velocity": {"offset": {"elbow": 0.3}}}, "offset", "elbow +0.3"),
        ({"velocity": {"clip": [-1, 1]}}, "clip", "training clips joint_vel"),
        ({"velocity": {"scale": {"elbow": 0}}}, "constant", "joint_vel (elbow)"),
        ({"observation": {"mean": 1, "std": [2, 3, 4, 5]}}, "normaliser_missing", "normaliser"),
        ({"group": {"type": "relative"}}, "action_type", "are relative targets"),
        ({"group": {"clip": [-0.1, 0.1]}}, "action_clip", "training clips the target"),
        ({"group": {"joints": ["elbow", "shoulder"]}}, "joint_order", "elbow and shoulder"),
        ({"weights": 2 * WEIGHTS}, "network", "another checkpoint"),
    ],
)
def test_what_training_did_otherwise_is_named(make, tmp_path, training, kind, words):
    (finding,) = diagnose(make("ours"), log(make("theirs", **training), tmp_path / "t.npz"))
    assert finding.kind == kind
    assert words in finding.text


def test_training_noise_is_not_taken_for_a_mistake_of_the_bundle(make, tmp_path):
    policy = make("b")
    assert [each.kind for each in diagnose(policy, log(policy, tmp_path / "t.npz", 0.1))] == [
        "noise"
    ]


def test_a_trace_logged_ahead_of_a_needed_normaliser_passes(make, tmp_path):
    policy = make("b", observation={"mean": 1, "std": 2})
    trace = log(policy, tmp_path / "t.npz")
    trace.observation[:] = 2 * trace.observation + 1
    assert diagnose(policy, trace)[0].level == "ok"


def test_a_trace_without_a_signal_that_the_policy_reads_is_refused(make, arm, tmp_path):
    policy = Policy.load(write_bundle(tmp_path / "imu", arm, ["base_quat"], 4), arm)
    with pytest.raises(InputError, match=r"t\.npz: base_quat: .*log it too"):
        diagnose(policy, log(make("b"), tmp_path / "t.npz"))


@pytest.mark.slow
def test_the_command_gives_json_and_an_exit_status(make, arm, tmp_path):
    log(make("theirs", velocity={"scale": 0.25}), tmp_path / "t.npz")
    words = ("check", make("ours").bundle.folder, "--robot", arm.path, "--duration", 0.1, "--json")
    good = simreal(*words, "--save-reference")
    bad = simreal(*words, "--trace", tmp_path / "t.npz")
    assert (good.returncode, json.loads(good.stdout)["passed"], bad.returncode) == (0, True, 1)
    assert "4 times too large" in bad.stdout
    assert (tmp_path / "ours/reference.npz").is_file()


@pytest.mark.parametrize(
    ("angle", "duration", "kinds"),
    [(0.1, None, []), (0.1, 0.2, ["motion_end"]), (45, 0, ["limits"])],
)
def test_a_motion_is_checked_to_its_end(arm, tmp_path, angle, duration, kinds):
    (tmp_path / "b").mkdir()
    np.savez(
        tmp_path / "b/m.npz", joint_pos=np.full((50, 2), angle), fps=50, joint_names=arm.joint_names
    )
    policy = Policy.load(write_bundle(tmp_path / "b", arm, motion={"file": "m.npz"}), arm)
    found = check(policy, RobotInterface.of(arm), None, "", duration)
    assert [each.kind for each in found if each.level != "ok" and "motion" in each.text] == kinds
