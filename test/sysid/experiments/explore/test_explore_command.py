import re

import numpy as np
import pytest
from support.bundles import write_bundle
from support.robots import ARM, write_robot
from typer.testing import CliRunner

from simreal_deploy import InputError, Policy
from simreal_deploy.cli.main import app
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.experiments.explore import design
from simreal_deploy.sysid.experiments.explore.information import WalkingInformation
from simreal_deploy.sysid.experiments.explore.steered import Steered

BRIEF = ("--duration", 6, "--effort", 0.1, "--draws", 2, "--workers", 1)
RANGES = {"vx": [-0.1, 0.2], "vy": [-0.1, 0.1]}


def explore(*words):
    return CliRunner().invoke(app, ["explore", *map(str, words)], catch_exceptions=False).output


@pytest.fixture
def arm(tmp_path, monkeypatch):
    """With few ticks, and few moves to try."""
    monkeypatch.setattr(design, "FIRST_MOVES", 5)
    stiff = {".*": {"safe_kp": 40, "safe_kd": 1}}
    settings = {"servo_rate": 200, "guard": {"stand_time": 0.3}, "joints": stiff}
    return write_robot(tmp_path / "arm", ARM.replace("0.002", "0.005"), **settings)


@pytest.fixture
def steered(tmp_path, arm):
    """Words for an arm whose targets are the commands vx and vy."""
    command = {"kind": "twist", "ranges": RANGES}
    bundle = write_bundle(tmp_path / "b", arm, ["command"], np.eye(3, 2), command=command)
    return "--robot", arm.path, "--policy", bundle


@pytest.mark.slow
def test_it_writes_commands_that_tell_more_than_random_ones(tmp_path, arm, steered):
    path = tmp_path / "c.csv"
    printed = explore(*steered, *BRIEF, "--hold", 0.2, "--fit", "joints.armature", "-o", path)
    assert "wz is not explored" in printed
    assert int(re.search(r"(\d+)% lower than with random", printed)[1]) > 30
    sequence = CommandSequence.load(path, Policy.load(steered[-1], arm))
    assert (sequence.duration, sequence.notes) == (6, ())
    assert np.diff(sequence.ticks).min() >= 10


@pytest.mark.slow
def test_without_a_policy_it_writes_an_excitation(tmp_path, arm):
    fit = ("--fit", "joints.damping", "--fit", "imu.drift.z", "--joints", "elbow")
    printed = explore("--robot", arm.path, *BRIEF, *fit, "-o", tmp_path / "e")
    assert re.search(r"imu\.drift\.z .* barely identifiable", printed)
    assert not re.search(r"elbow\]\.damping .* barely identifiable", printed)
    travel = np.ptp(np.load(tmp_path / "e" / "motion.npz")["joint_pos"], axis=0)
    assert travel[0] == 0 < travel[1]
    assert Policy.load(tmp_path / "e", arm).motion.ticks == 300


def test_a_world_in_which_a_limit_holds_a_joint_back_is_a_mishap(steered):
    subject = PolicyUnderTest(Sources(steered[-1], steered[1]))
    motion = np.full((1, 1, 5), 0.5)
    heavy = parse(World, {"bodies": {"lower": {"added_mass": 4.0}}})
    assert Steered(subject, World(), World(), 0.1).mishaps(motion, [1]) == [[]]
    assert "shoulder" in Steered(subject, heavy, World(), 0.1).mishaps(motion, [1])[0][0].text


def test_a_move_that_tilts_a_walker_far_is_a_mishap_though_it_stays_up():
    subject = PolicyUnderTest(Sources("go2_walk", "go2"))
    motion = np.full((1, 1, 7), 0.5)
    askew = parse(World, {"imu": {"rotation_error": [0.0, 0.4, 0.0]}})
    assert Steered(subject, World(), World(), 0.1).mishaps(motion, [1]) == [[]]
    ((mishap,),) = Steered(subject, askew, World(), 0.1).mishaps(motion, [1])
    assert mishap.text == "it tilted by over 0.3 rad"


def test_rocking_tells_more_of_a_walkers_inertia_than_walking_on():
    subject = PolicyUnderTest(Sources("go2_walk", "go2"))
    space = select(subject.robot, ["bodies.inertia_stretch.z"])
    motions = np.array([[[0, 0.5, 0.5, 1, 0.5, 0.5, 0]], [[1, 0.5, 0.5, 0.5, 0, 0, 0]]])
    logs = Steered(subject, World(), World(), 0.2).logs(motions, 0)
    rocking, walking = WalkingInformation(
        subject.robot, FitContext(subject.robot), space, 20
    ).of_moves(logs)
    assert rocking[0, 0] > 3 * walking[0, 0] > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "b"], "exists already"),
        (["--share", "0.2"], "--share: has no effect with --policy"),
        (["--fit", "joints.frictoin"], "did you mean 'joints.friction'"),
        (["--aim", "joints.backlash"], "--aim: .* is not fitted"),
        (["--aim", "nothing"], "--aim: unknown parameter"),
        (["--robot", "two_link_arm", "--policy", "two_link_wave"], "takes no command"),
    ],
)
def test_bad_input_is_refused(tmp_path, steered, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        explore(*steered, "-o", "new.csv", *words)
    assert not (tmp_path / "new.csv").exists()


def test_a_policy_without_ranges_is_refused(tmp_path, arm):
    bundle = write_bundle(tmp_path / "b", arm, command={"kind": "twist"})
    with pytest.raises(InputError, match=r"command\.ranges: has none for vx, vy, wz"):
        explore("--robot", arm.path, "--policy", bundle, "-o", tmp_path / "c.csv")
