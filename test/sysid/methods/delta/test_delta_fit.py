"""Learning a delta model, from robots whose joints have springs that their models lack."""

from dataclasses import replace

import numpy as np
import pytest
from support import hidden_logs, robots
from support.swings import save, swing
from typer.testing import CliRunner

from simreal_deploy import Robot
from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError, SimrealError
from simreal_deploy.common.schema import parse
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.identify import identify as any_method
from simreal_deploy.sysid.methods.delta.fit import fit
from simreal_deploy.sysid.methods.delta.learn import neighbours_of
from simreal_deploy.sysid.methods.spi.walks import record_walks
from simreal_deploy.sysid.predict import predict_log

QUICK = {"options": {"clip": 0.4}, "effort": 0.1}


def sprung(model):
    return model.replace('armature="0.01"', 'armature="0.01" stiffness="2 0 8" springref="0.2"')


def fitted(robot, logs, **more):
    said = []
    problem = Problem(logs=logs, given_robot=robot, say=said.append, **QUICK | more)
    return fit(problem, FitContext(robot)), "\n".join(said)


def identify(robot, logs, output, *more):
    words = ["identify", *(str(save(log, output.parent)) for log in logs), "--method", "delta"]
    words += ["--robot", str(robot.path), "-o", str(output), "--workers", "1", "--effort", "0.2"]
    return CliRunner().invoke(app, [*words, "--set", "clip=0.4", *more])


@pytest.fixture
def coarse(tmp_path):
    return hidden_logs.coarse(tmp_path / "model")


@pytest.fixture
def real(tmp_path):
    return hidden_logs.coarse(tmp_path / "real", sprung(robots.ARM))


def test_a_world_from_the_command_predicts_a_new_run_of_an_arm(coarse, real, tmp_path):
    hidden = parse(World, {"command_delay": 0.01, "joints": {".*": {"position_noise": 3e-4}}})
    (unseen, *logs), _ = swing(real, hidden, 5, 4.0, reach=0.15)
    base, output, page = (tmp_path / name for name in ("base.yaml", "w.yaml", "w.html"))
    base.write_text("format: 1\ncommand_delay: {normal: [0.01, 0.001]}\n")
    result = identify(coarse, logs, output, "--world", str(base), "--report", str(page))
    assert "w.delta.onnx" in result.output
    assert "joint position RMSE" in page.read_text()
    worlds = World.load(base), World.load(output)
    assert worlds[1].command_delay == worlds[0].command_delay
    errors = (
        predict_log(coarse, w, unseen)["joint_pos"] - unseen.columns["joint_pos"] for w in worlds
    )
    before, after = (np.sqrt(np.square(each).mean()) for each in errors)
    assert after < 0.25 * before


def test_a_model_that_is_right_already_gets_no_world(coarse, tmp_path):
    result = identify(coarse, swing(coarse, World(), 2, 3.0)[0], tmp_path / "w.yaml")
    assert isinstance(result.exception, SimrealError)
    assert "held-out data" in str(result.exception)
    assert not [*tmp_path.glob("w.yaml"), *tmp_path.glob("*.onnx")]


def test_a_network_that_is_in_the_way_is_refused_before_the_learning(coarse, real, tmp_path):
    (old := tmp_path / "w.delta.onnx").write_text("another world's")
    result = identify(coarse, swing(real, World(), 2, 3.0)[0], tmp_path / "w.yaml")
    assert "w.delta.onnx: exists already" in str(result.exception)
    assert "Learnt from" not in result.output
    assert old.read_text() == "another world's"


def test_a_small_gain_comes_with_a_warning(coarse, real):
    noisy = parse(World, {"joints": {".*": {"position_noise": 0.003}}})
    small, large = (fitted(coarse, swing(each, noisy, 2, 3.0)[0])[0] for each in (coarse, real))
    assert "may do worse on other motions" in small.notes[-1]
    assert "may do worse" not in " ".join(large.notes)


@pytest.mark.slow
def test_a_later_fit_says_that_the_delta_is_of_the_old_values(coarse, real):
    logs = swing(real, World(), 2, 3.0)[0]
    said = []
    base = fitted(coarse, logs)[0].space.base
    words = ["joints.damping:shared"]
    problem = Problem(
        logs=logs, given_robot=coarse, base=base, words=words, effort=0.05, say=said.append
    )
    assert any_method(problem, FitContext(coarse))[1].space.base.delta
    assert "world.delta.onnx was learnt for the values before this fit" in " ".join(said)


def test_a_hanging_robot_with_positions_alone(tmp_path):
    model, real = (
        hidden_logs.coarse(tmp_path / name, text)
        for name, text in (("model", robots.WALKER), ("real", sprung(robots.WALKER)))
    )
    log = hidden_logs.record(real, seconds=10.0, signals=["joint_pos"], hung=True)
    found, said = fitted(model, [log])
    assert "the robot hangs" in said
    assert found.scores[0].after < 0.4 * found.scores[0].before


@pytest.mark.slow
def test_a_walking_robot():
    walker = PolicyUnderTest(Sources("go2_walk", "go2"))
    hidden = {"joints": {".*": {"load_friction": 0.15, "kd_scale": 2.2, "position_noise": 0.001}}}
    rollout = BatchRollout(walker, parse(World, hidden), [0])
    logs = record_walks(rollout, np.array([[[0.6, 0.0, 0.4]]]), 7.0)
    found, said = fitted(walker.robot, logs)
    assert "on the ground" in said
    assert found.scores[0].after < 0.6 * found.scores[0].before


@pytest.mark.slow
def test_a_fit_repeats_and_replaces_an_earlier_delta(coarse, real):
    logs = swing(real, World(), 2, 3.0)[0]
    first, _ = fitted(coarse, logs)
    again, said = fitted(coarse, logs, base=first.space.base)
    assert "takes the place of world.delta.onnx" in said
    assert (again.files, again.scores) == (first.files, first.scores)


def test_a_joint_that_was_never_driven_is_left_uncorrected(coarse, real):
    logs = swing(real, World(), 2, 3.0)[0]
    off = np.tile([1.0, 0.0], (len(logs[0]), 1))
    found, said = fitted(
        coarse, [replace(g, columns=g.columns | {"torque_enable": off}) for g in logs]
    )
    assert "elbow: not logged and driven" in said
    assert found.space.base.delta.open().layout.joints == ["shoulder"]


def test_a_short_log_and_a_wrong_setting_are_refused(coarse):
    logs = swing(coarse, World(), 1, 2.0)[0]
    with pytest.raises(InputError, match=r"run0.npz: has 5 clips of 0.4 s.*record for longer"):
        fitted(coarse, logs)
    with pytest.raises(InputError, match=r"--set.clip"):
        fitted(coarse, logs, options={"clip": 0.1})


def test_neighbours_are_the_next_joints_of_a_limb_among_those_given():
    hip, thigh, calf, other = (f"{n}_joint" for n in ("FL_hip", "FL_thigh", "FL_calf", "FR_hip"))
    go2 = Robot.load("go2")
    assert neighbours_of(go2, [hip, thigh, calf]) == [(hip, thigh), (hip, calf), (thigh, calf)]
    assert neighbours_of(go2, [hip, calf, other]) == [(hip, calf), (hip, calf), (other, other)]
