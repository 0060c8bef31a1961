import numpy as np
from support import robots
from support.bundles import write_bundle

from simreal_deploy.common.schema import parse
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World


def test_of_two_robots_the_hot_one_alone_is_slowed_and_ended(tmp_path, monkeypatch):
    model = robots.WALKER.replace('timestep="0.002"', 'timestep="0.01"')
    walker = robots.write_robot(tmp_path / "walker", model)
    bundle = write_bundle(tmp_path / "bundle", walker, command={"kind": "twist"})
    world = parse(World, {"joints": {".*": {"temperature": 79.9, "cooling_time": 1e6}}})
    rollout = BatchRollout(PolicyUnderTest(Sources(bundle, walker.path)), world, [0, 1])
    commands = []
    rollout.plant.exact.joint_temperature[0] = 76.0
    step = rollout.policy.step

    def noting(state, command):
        commands.append(command[:, 0].copy())
        return step(state, command)

    monkeypatch.setattr(rollout.policy, "step", noting)
    while rollout.time < 6:
        rollout.tick(np.full((2, 3), 0.5), ramped=False)
    told = np.transpose(commands)
    assert list(rollout.terminations) == [1]
    assert str(rollout.terminations[1]).startswith("overheat: wound down, as left was at its limit")
    assert (set(told[0]), told[1][0], told[1][-1]) == ({0.5}, 0.5, 0)
