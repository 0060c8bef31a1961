"""Several policies, through the nodes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import needs
from support.bundles import write_bundle
from support.cases import Case
from support.stack import WAIT_TIMEOUT, simreal

from simreal_deploy import InputError
from simreal_deploy.ros.stack import Stack

needs.module("rclpy")


@pytest.mark.slow
@pytest.mark.realtime
def test_the_others_come_and_go_without_disturbing_the_one_in_control(start, arm, tmp_path):
    first, second, late = (
        write_bundle(tmp_path / name, arm, rate=4) for name in ("first", "second-try", "late")
    )
    run = start("--policy", first, "--policy", second, "--robot", arm.path, "--start", "--lockstep")
    operator = run.operator
    active = run.operator.listen("ACTIVE_POLICY")

    def load(bundle):
        words = [f"policy:={bundle}", f"robot:={arm.path}", "standby:=true"]
        command = [sys.executable, "-m", "simreal_deploy.ros.nodes.policy_node", "--ros-args"]
        command += [part for word in words for part in ("-p", word)]
        return subprocess.Popen(command, env=os.environ | run.environment)

    operator.reach("run")
    assert operator.call("switch/second_try").success
    operator.wait(lambda: active[-1].data == "second_try")
    assert "in control already" in operator.call("switch/second_try").message
    assert load(tmp_path / "nothing").wait(WAIT_TIMEOUT) == 2
    with load(late) as node:
        try:
            operator.call_when_ready("switch/late")
            assert operator.call("switch/first").success
        finally:
            node.kill()
    run.child("policy_node_second_try").kill()
    operator.wait(lambda: "policy_node_second_try ended" in run.output)
    operator.pause(1.2)
    assert "has frozen or ended" in operator.call("switch/second_try").message
    assert (operator.mode, active[-1].data) == ("run", "first")


@pytest.mark.slow
@pytest.mark.realtime
def test_the_g1_walks_kicks_and_walks_on(start, tmp_path):
    walk = Case("unitree_rl_mjlab_g1")
    kick = Case("mjlab_g1_spinkick")
    robot = kick.robot.path
    for name, case in (("walk", walk), ("kick", kick)):
        assert (
            simreal("import", case.source, "--robot", robot, "-o", tmp_path / name).returncode == 0
        )
    policies = ("--policy", tmp_path / "walk", "--policy", tmp_path / "kick", "--then", "walk")
    run = start(
        *policies,
        "--robot",
        robot,
        "--start",
        "--lockstep",
        "--command",
        "0.5,0,0",
        "--record",
        tmp_path / "bag",
    )
    active = run.operator.listen("ACTIVE_POLICY")
    truth = run.operator.listen("GROUND_TRUTH")

    def walk_on():
        def now():
            return truth[-1].header.stamp.sec if truth else 0

        began = now()
        seen = len(truth)
        run.operator.wait(lambda: now() > began + 4 or run.operator.mode == "fault")
        assert run.operator.mode == "run"
        return np.mean([each.twist.twist.linear.x for each in truth[(seen + len(truth)) // 2 :]])

    run.operator.reach("run")
    assert walk_on() > 0.35
    assert run.operator.call("switch/kick").success
    run.operator.wait(
        lambda: [each.data for each in active[-2:]] in (["kick", "walk"], ["kick", ""])
    )
    assert walk_on() > 0.35
    assert min(each.pose.pose.position.z for each in truth) > 0.4
    run.process.terminate()
    assert run.process.wait(WAIT_TIMEOUT) == 0
    assert " 0 dropped" in run.output
    replay = simreal("replay", tmp_path / "bag")
    assert (replay.returncode, replay.stdout.count("bit for bit")) == (0, 2), replay.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"also": "two_link_wave"}, "two are called two_link_wave; name them"),
        ({"also": "b=two_link_wave", "then": "c"}, "then: unknown policy 'c'"),
        ({"also": "b=two_link_wave", "then": "b"}, "no other policy has a motion that ends"),
        ({"also": "go2_walk"}, "unknown joint"),
        ({"first_run": 50.0}, "first_run: is 50; give a fraction"),
    ],
)
def test_policies_that_cannot_work_together_are_refused_before_anything_starts(options, message):
    with pytest.raises(InputError, match=message):
        Stack(policy="two_link_wave", robot="two_link_arm", **options).plan()
