"""The twins, through the nodes."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from support import needs, robots
from support.bundles import write_bundle
from support.stack import WAIT_TIMEOUT, read_bag, simreal

from simreal_deploy import InputError
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.common.stamps import stamp_of
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.ros.stack import Stack

needs.module("rclpy")

DEMO = {"policy": "two_link_wave", "robot": "two_link_arm"}
LOAD_TIME = 3.5  # s; the policy starts at 0.5


@pytest.fixture
def arm(tmp_path):
    guard = {"stand_time": 0.2, "stop_time": 0.1}
    return robots.write_robot(tmp_path / "arm", robots.ARM, guard=guard)


def write_world(path, **content):
    path.write_text(yaml.safe_dump({"format": 1, **content}))
    return path


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"policy": "go2_walk", "robot": "go2", "follow_twin": True}, "needs a fixed base"),
        ({"twin_world": "realistic"}, "twin_world: has no effect without --twin or"),
        ({"estimator": "any", "follow_twin": True}, "estimator: has no effect without --twin"),
        ({"twin_leash": 0.1, "twin": True}, "no effect without --follow-twin"),
        ({"twin_leash": -1.0, "follow_twin": True}, "twin_leash: is -1"),
        ({"estimator": "nowhere", "twin": True}, "no such estimator"),
        ({"twin_world": "nowhere", "twin": True}, "no such world"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(options, words):
    with pytest.raises(InputError, match=words):
        Stack(**DEMO | options, namespace="twin_options").plan()


def test_no_twin_is_told_the_simulators_world():
    stack = Stack(**DEMO, world="harsh", twin=True, follow_twin=True, namespace="twin_options")
    told = {each.name: "harsh" in " ".join(each.command) for each in stack.plan().processes}
    assert told == {"robot_node": True, "policy_node": False, "twin_node": False}


@pytest.mark.slow
@pytest.mark.realtime
def test_a_load_is_reported_and_followed_through_and_the_robot_outlives_the_twin(
    start, arm, tmp_path
):
    stiff = [{"name": name, "kp": 60, "kd": 2} for name in arm.joint_names]
    bag = tmp_path / "bag"
    bundle = write_bundle(tmp_path / "bundle", arm, joints=stiff)
    joints = {".*": {"damping": 0.3}}
    bodies = {"lower": {"added_mass": 1.0}}
    known = write_world(tmp_path / "known.yaml", joints=joints)
    true = write_world(tmp_path / "true.yaml", joints=joints, bodies=bodies, payload_time=LOAD_TIME)
    run = start(
        *("--policy", bundle, "--robot", arm.path, "--world", true, "--record", bag, "--start"),
        *("--lockstep", "--twin", "--follow-twin", "--twin-world", known),
    )
    operator = run.operator
    actions = run.operator.listen("ACTION")
    gaps = operator.listen("TWIN_JOINT_GAP")
    operator.wait(lambda: gaps and stamp_of(gaps[-1]) > 1e9 * (LOAD_TIME + 2.0))
    twin = run.child("twin_node")
    for mishap, ticks in ((twin.suspend, 125), (twin.kill, 25)):  # 125 outlast a writer's history
        mishap()
        until = actions[-1].data[-1] + ticks
        operator.wait(lambda until=until: actions[-1].data[-1] > until)
    run.process.terminate()
    assert run.process.wait(WAIT_TIMEOUT) == 0

    real = {stamp_of(each): each.position for each in read_bag(bag, "/joint_states")}
    twins = [each for each in read_bag(bag, "/twin/joints") if 1e9 < stamp_of(each) < 3e9]
    assert len(twins) > 2 * 60
    assert_allclose([t.position for t in twins], [real[stamp_of(t)] for t in twins], atol=1e-3)
    last = read_bag(bag, "/twin/joint_correction")[-1]
    assert last.effort[0] == pytest.approx(1.0 * 9.81 * 0.4, rel=0.1)  # the load, at 0.4 m
    statuses = [each for message in read_bag(bag, "/diagnostics") for each in message.status]
    warning = next(each for each in statuses if "the gap has changed" in each.message)
    values = {each.key: each.value for each in warning.values}
    assert (warning.name, warning.level, values["worst_joint"]) == (
        "twin_node: twin",
        1,
        "shoulder",
    )
    assert LOAD_TIME < float(values["stamp"]) < LOAD_TIME + 2

    followed = read_bag(bag, "/twin/followed")[-30]
    assert_allclose(real[stamp_of(followed)], followed.position, atol=5e-3)  # it would sag by 0.065
    assert [each.level for each in Replay(Bag.open(bag)).run()] == ["ok"]
    (bag / "twin/world.yaml").unlink()
    texts = {each.kind: each.text for each in Replay(Bag.open(bag)).run()}
    assert "commands differ" in texts["replay"]
    assert "only with the run's twin/world.yaml" in texts["twin"]


@pytest.mark.slow
def test_a_robot_that_is_torn_from_its_twin_is_a_fault_that_replays(arm, tmp_path):
    bag = tmp_path / "bag"
    bundle = write_bundle(tmp_path / "bundle", arm)
    bodies = {"lower": {"added_mass": 3.0}}
    world = write_world(tmp_path / "world.yaml", bodies=bodies, payload_time=0.8)
    done = simreal(
        *("run", "--policy", bundle, "--robot", arm.path, "--world", world, "--record", bag),
        *("--start", "--lockstep", "--duration", 5, "--follow-twin", "--twin-leash", 0.1),
    )
    assert done.returncode == 1
    assert "it lacks a robot within 0.25 rad of its twin; shoulder is 0." in done.stderr
    assert np.abs(read_bag(bag, "/twin/followed")[-1].position).max() < 0.15
    assert [each.level for each in Replay(Bag.open(bag)).run()] == ["ok"]
