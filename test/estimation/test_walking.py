"""Policies that read the base's velocity, behind the guard, with nothing but the estimate."""

import itertools

import numpy as np
import pytest
import yaml
from support import needs
from support.cases import Case

from simreal_deploy import Policy, Robot
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.sim.world import World

pytestmark = pytest.mark.slow


def estimating(robot):
    odom = robot.file.odom.model_copy(update={"estimate": True})
    return Robot(robot.path, robot.file.model_copy(update={"odom": odom}), robot.source)


def walk(policy, command, seconds, world=""):
    """The root's forward speed, and the estimate's errors of velocity, from the fourth second."""
    rollout = SingleRollout(policy, World.load(world))
    plant = rollout.plant
    state = rollout.state
    span = (round(time / plant.period) for time in (4, seconds))
    ticks = itertools.islice(rollout.run(np.array(command)), *span)
    exact = plant.exact
    rows = np.array(
        [[plant.truth[0, 7], *state.base_lin_vel - exact.base_lin_vel[0]] for _ in ticks]
    )
    assert rollout.guard.fault is None
    return rows[:, 0].mean(), rows[:, 1:]


def rms(errors):
    return np.sqrt(np.square(errors).sum(axis=1).mean())


@pytest.mark.parametrize("name", ["playground_go1", "isaaclab_h1"])
def test_a_public_policy_keeps_its_speed(tmp_path, name):
    case = Case(name)
    if name == "isaaclab_h1":  # its network is TorchScript
        needs.module("torch")
    wanted = yaml.safe_load((case.folder.parent / "cases.yaml").read_text())[name]["walk"]
    overrides = Overrides(trace=case.folder / "trace.npz" if case.route == "trace" else None)
    policy, _ = import_policy(case.source, estimating(case.robot), tmp_path / "bundle", overrides)
    speed, errors = walk(policy, wanted["command"], 12)
    assert speed == pytest.approx(wanted["speed"], rel=0.1)
    assert 0.005 < rms(errors) < 0.06


@pytest.mark.parametrize("world", ["", "realistic"])
def test_the_go2_is_tracked_through_a_turn_and_does_not_sink(go2, monkeypatch, world):
    made = []

    def always_estimating(*given, estimate):  # this policy does not read the velocity
        made.append(RobotInterface(*given))
        return made[-1]

    monkeypatch.setattr("simreal_deploy.rollout.rollout.RobotInterface", always_estimating)
    _, errors = walk(Policy.load("go2_walk", estimating(go2)), [0.7, 0.2, 0.6], 8, world)
    uncertainty = made[-1].uncertainty
    assert 0.3 < rms(errors) / np.sqrt(3) / uncertainty.velocity < 1.3
    assert 0.05 < uncertainty.height < uncertainty.level < 0.2  # after about 5 m
    assert rms(errors) < 0.05
    assert abs(errors[:, 2].mean()) < 0.012
