"""However a run is ended, its nodes see the stop out, and none is left behind."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import needs
from support.bundles import write_bundle
from support.stack import WAIT_TIMEOUT, new_domain, read_bag

needs.module("rclpy")

GO2 = ("--policy", "go2_walk", "--robot", "go2", "--lockstep")

# Its stop takes longer than the time that a node is allowed, and its second node never ends.
SUPERVISOR = """
import sys
from simreal_deploy.ros import shutdown
from simreal_deploy.ros.stack import LaunchPlan, Process
from simreal_deploy.ros.supervisor import supervise

ROBOT = '''
import time
from simreal_deploy.common.signals import Ending
from simreal_deploy.ros.shutdown import announce_stop
ending, stop = Ending.on_signals(), announce_stop("")
print("ready", flush=True)
while not ending:
    time.sleep(0.01)
time.sleep(0.3)
print("insistent", ending.insistent, flush=True)
while not ending.insistent:
    time.sleep(0.01)
print("at rest", flush=True)
'''
shutdown.SHUTDOWN_TIMEOUT = 0.2
scripts = {"robot_node": ROBOT, "hung": "import time; time.sleep(600)"}
nodes = [Process(name, [sys.executable, "-c", text], {}) for name, text in scripts.items()]
sys.exit(supervise(LaunchPlan(nodes, [], "")))
"""


@pytest.mark.realtime
def test_no_timeout_cuts_a_stop_short_and_only_sigterm_insists():
    environment = os.environ | {"ROS_DOMAIN_ID": str(new_domain())}
    command = [sys.executable, "-c", SUPERVISOR]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "ready\n"
            nodes = psutil.Process(run.pid).children()
            run.send_signal(signal.SIGINT)
            assert run.stdout.readline() == "insistent False\n"
        finally:
            run.terminate()
        assert run.stdout.readline() == "at rest\n"
        assert run.wait(WAIT_TIMEOUT) == 0
    assert not any(each.is_running() for each in nodes)


@pytest.mark.slow
@pytest.mark.realtime
def test_a_go2_lies_down_whatever_signals_its_terminal_sends(start, tmp_path):
    bag = tmp_path / "bag"
    run = start(*GO2, "--start", "--command", "1,0,0", "--record", bag, "--max-tilt", 0.35)
    truth = run.operator.listen("GROUND_TRUTH")
    run.operator.wait(lambda: truth and truth[-1].twist.twist.linear.x > 0.8)
    family = psutil.Process(run.process.pid).children(recursive=True)
    for number in (signal.SIGINT, signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        os.killpg(run.process.pid, number)
        time.sleep(0.05)
    assert run.process.wait(WAIT_TIMEOUT) == 0
    assert not any(each.is_running() for each in family)
    assert [each.data for each in read_bag(bag, "/mode")][-3:] == ["run", "stopping", "passive"]
    assert read_bag(bag, "/sim/ground_truth")[-1].pose.pose.position.z < 0.15
    assert "max_tilt: 0.35" in (bag / "robot/robot.yaml").read_text()
    assert "stopping the robot first" not in run.output


@pytest.mark.slow
@pytest.mark.realtime
def test_a_policy_that_is_ended_alone_stops_its_robot_first(start, arm, tmp_path):
    bundle = write_bundle(tmp_path / "b", arm, rate=10)
    run = start("--policy", bundle, "--robot", arm.path, "--start", "--lockstep")
    run.operator.reach("run")
    offered = dict(run.operator.node.get_service_names_and_types())
    assert ("/release" in offered, "/gantry/hoist" in offered) == (True, False)
    for name in ("robot_node", "policy_node"):
        assert ignores(run.child(f"nodes.{name}"), signal.SIGTSTP)
    run.child("nodes.policy_node").terminate()
    run.operator.wait(lambda: "policy_node ended (0)" in run.output)
    run.operator.reach("passive")
    assert "fault" not in run.output


def ignores(process, number):
    """Sending SIGTSTP would prove nothing, as the kernel spares a group that no shell controls."""
    mask = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return bool(int(mask, 16) >> (number - 1) & 1)
