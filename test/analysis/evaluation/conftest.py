import sys

import pytest
import yaml
from support.bundles import write_bundle

from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.cli.main import main
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

TWIST = {"kind": "twist", "ranges": {"vx": [0.1, 0.3], "vy": [-0.1, 0.1], "wz": [-1, 1]}}


@pytest.fixture
def plan(tmp_path):
    """For a policy that holds the default pose, unless `bundle` says otherwise."""

    def plan(robot, world=None, bundle=None, plugins=(), **settings):
        folder = write_bundle(tmp_path / "bundle", robot, **bundle or {})
        subject = PolicyUnderTest(Sources(folder, robot.path, tuple(plugins)))
        settings = {"episodes": 1, "duration": 0.5, "settled": True, **settings}
        return EvaluationPlan(subject, World.model_validate(world or {}), **settings)

    return plan


@pytest.fixture
def simreal(tmp_path, walker, monkeypatch, capsys):
    """Runs `simreal evaluate` on the walker, and gives the exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    write_bundle(tmp_path / "stand", walker, command=TWIST)
    world = {"push_speed": {"uniform": [0, 5]}, "push_interval": 0.2}
    world |= {"ground_friction": 2, "joints": {".*": {"kp_scale": {"uniform": [0.9, 1.1]}}}}
    (tmp_path / "shoves.yaml").write_text(yaml.safe_dump({"format": 1, **world}))

    def simreal(flags="", bundle="stand", held=True):
        words = [bundle, "--robot", "walker", "--episodes=2", "--duration=0.2", *flags.split()]
        if held:
            words.insert(1, "--command=_,_,_")
        monkeypatch.setattr(sys, "argv", ["simreal", "evaluate", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return simreal
