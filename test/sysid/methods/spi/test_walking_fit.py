import sys
from dataclasses import replace

import numpy as np
import pytest

from simreal_deploy.cli.main import main
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.checkpoints import Checkpoints
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.methods.spi.fit import fit
from simreal_deploy.sysid.methods.spi.walks import record_walks


def without(log, *names):
    return replace(log, columns={n: v for n, v in log.columns.items() if n not in names})


@pytest.mark.slow
def test_the_plain_command_finds_payload_strength_and_delay(walker, tmp_path, monkeypatch, capsys):
    """A steady gait with no noise: its misfit repeats, and must not be taken for noise."""
    hidden = {
        "command_delay": 0.012,
        "bodies": {"base": {"added_mass": 2.5}},
        "joints": {".*_calf_joint": {"strength": 0.8}},
    }
    rollout = BatchRollout(walker, parse(World, hidden), [0])
    (walk,) = record_walks(rollout, np.array([[[0.5, 0.0, 0.0]]]), 4.5)
    sensed = without(walk, "mode").columns
    np.savez(tmp_path / "log.npz", time=walk.time, joint_names=walk.joint_names, **sensed)
    words = "simreal identify log.npz --robot go2 -o w.yaml --effort 0.25 --workers 1"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", words.split())
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == 0
    assert "the method is spi" in capsys.readouterr().out
    world = World.load("w.yaml")
    assert world.bodies["base"].added_mass.centre == pytest.approx(2.5, abs=0.3)
    assert world.command_delay.centre == pytest.approx(0.012, abs=0.002)
    strengths = [world.joints[name].strength.centre for name in walk.joint_names]
    assert strengths == pytest.approx([1.0, 1.0, 0.8] * 4, abs=0.03)


@pytest.mark.slow
def test_an_interrupted_fit_goes_on_to_the_same_result(walker, walk, tmp_path):
    words = ["command_delay", "bodies.added_mass", "joints.strength:shared"]
    problem = Problem(logs=[walk], given_robot=walker.robot, words=words, effort=0.1)
    shares = []
    resumed = []

    def bench(progress):
        return FitContext(
            walker.robot, checkpoints=Checkpoints(tmp_path / "partial", "one"), progress=progress
        )

    def interrupt(share, _):
        if share > 0.5:
            raise KeyboardInterrupt

    whole = fit(problem, FitContext(walker.robot, progress=lambda share, _: shares.append(share)))
    with pytest.raises(KeyboardInterrupt):
        fit(problem, bench(interrupt))
    again = fit(problem, bench(lambda share, _: resumed.append(share)))
    assert np.array_equal(again.values, whole.values)
    assert np.array_equal(again.uncertainty.deviation, whole.uncertainty.deviation)
    assert resumed[1] > 0.25
    assert whole.values[1] == pytest.approx(2.5, abs=0.3)
    assert shares == sorted(shares)
    assert whole.scores[0].after < 0.2 * whole.scores[0].before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: without(log, "base_lin_acc"), "base_lin_acc.*is missing"),
        (lambda log: log.rows(slice(600)), "10 are needed; record for longer"),
        (
            lambda log: replace(log, columns=log.columns | {"mode": np.full(len(log), "stand")}),
            "no segment in mode `run`",
        ),
    ],
)
def test_a_log_that_cannot_serve_is_refused(walker, walk, spoil, message):
    with pytest.raises(InputError, match=message):
        fit(Problem(logs=[spoil(walk)], given_robot=walker.robot), FitContext(walker.robot))


def test_a_fixed_base_is_sent_to_least_squares():
    arm = Robot.load("two_link_arm")
    with pytest.raises(InputError, match="use least-squares"):
        fit(Problem(logs=[], given_robot=arm), FitContext(arm))
