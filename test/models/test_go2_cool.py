"""The residual that ships on go2_walk, and its trainer."""

import importlib

import numpy as np
import pytest
from support import needs

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

KNEES = [2, 5, 8, 11]
TINY = ["--robots", "4", "--threads", "1", "--iterations", "2"]


def trainer(module):
    """The trainer is in the checkout, and is not installed."""
    needs.module("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(needs.ROOT)
        return importlib.import_module(f"training.go2_cool.{module}")


def test_its_base_is_go2_walk_unchanged():
    cool, base = (Bundle.load(name).contract for name in ("go2_walk_cool", "go2_walk"))
    own = {"residual": None, "source": base.source, "sha256": base.sha256}
    assert cool.model_copy(update=own) == base
    assert cool.sha256["policy.onnx"] == base.sha256["policy.onnx"]


def test_with_cool_motors_it_is_go2_walk():
    robot = Robot.load("go2")
    policies = [Policy.load(name, robot) for name in ("go2_walk_cool", "go2_walk")]
    state = RobotState.zeros(robot)
    state.joint_temperature = 35.0
    for state.joint_vel in np.random.default_rng(0).normal(size=(10, 12)):
        cool, base = (policy.step(state, [0.5, 0, 0]).data for policy in policies)
        assert np.array_equal(cool, base)


def test_it_spares_hot_knees_and_keeps_its_speed():
    """One draw of the world three times: cool, with warm knees, and with one of those hot."""
    rollout = BatchRollout(
        PolicyUnderTest(Sources("go2_walk_cool", "go2")), World.load("go2_hot"), [1000] * 3
    )
    plant = rollout.plant
    rows = []
    plant.exact.joint_temperature[1:, KNEES] = [[55, 55, 55, 55], [70, 55, 55, 55]]
    while rollout.time < 4.4:
        rollout.tick(np.tile([0.5, 0, 0], (3, 1)))
        rows.append(np.hstack([plant.exact.joint_torque[:, KNEES] ** 2, plant.truth[:, 7:8]]))
    cool, warm, one_hot = np.mean(rows[round(2 / plant.period) :], axis=0)
    assert not rollout.terminations
    assert warm[:4].max() < 0.6 * cool[:4].max()
    assert one_hot[0] < 0.95 * warm[0]
    assert warm[4] > 0.85 * cool[4]


def test_the_bundle_acts_as_the_trainer_did(tmp_path):
    main = trainer("__main__")
    torch = importlib.import_module("torch")
    base = main.Perceptron(main.OBSERVATION, main.EACH_JOINT, last_gain=1.0)
    main.read_bundle(base, "go2_walk")
    task = main.Cooling(base, World.load(main.WORLD), 1, 1, 1000)
    actor = main.ResidualPpo(task).actor
    actor.layers[-1].weight.data *= 20
    main.write_bundle(actor, Bundle.load("go2_walk"), tmp_path / "b", "a test")
    policy = Policy.load(tmp_path / "b", Robot.load("go2"))
    for tick in range(10):
        state = RobotState.zeros(policy.robot)
        state.data = task.state.data[0]
        policy.step(state, task.command[0])
        added = actor(torch.from_numpy(task.observation).float()).detach().numpy()
        assert policy.residual.added == pytest.approx(added[0].clip(-3, 3), abs=1e-4)
        task.plant.exact.joint_temperature[0, 2] = 36 + 4 * tick
        task.step(added)
    assert np.abs(added).max() > 0.1


def test_the_trainer_writes_a_bundle_and_overwrites_none(tmp_path, capsys):
    main = trainer("__main__").main
    words = ["-o", str(tmp_path / "b"), *TINY]
    assert main([*words, "--world", "realistic"]) == 2
    assert "joints.copper_loss" in capsys.readouterr().err
    assert main(words) == 0
    assert Policy.load(tmp_path / "b", Robot.load("go2")).residual
    assert main(words) == 2
    assert "exists already" in capsys.readouterr().err
