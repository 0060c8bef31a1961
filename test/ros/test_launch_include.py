"""Our launch files by themselves and inside a user's, each launch in a process of its own."""

import json
import os
import subprocess
import sys

import pytest
from support import needs
from support.stack import WAIT_TIMEOUT, new_domain

pytest.importorskip("launch.actions", reason="launch comes only with ROS 2")

SIM = needs.ROOT / "launch/sim.launch.py"
# What `ros2 launch FILE NAME:=VALUE...` does.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription

service = LaunchService(argv=sys.argv[2:])
arguments = [word.split(":=") for word in sys.argv[2:]]
include = IncludeLaunchDescription(sys.argv[1], launch_arguments=arguments)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""
PARAMETERS = """
/**:
  ros__parameters: {policy: go2_walk, robot: go2, start: true, lockstep: true, duration: 0.5}
/right/robot_node:
  ros__parameters: {policy: two_link_wave, robot: two_link_arm}
"""
# The user's node stays until our four have ended, and then says that it is still there.
USERS_FILE = """
import json
import os
import pathlib
import sys

from launch import LaunchDescription
from launch.actions import (
    ExecuteProcess, IncludeLaunchDescription, OpaqueFunction, RegisterEventHandler
)
from launch.event_handlers import OnProcessExit

NODE = '''
import json, os, time
while not os.path.exists("ours_ended"):
    time.sleep(0.05)
time.sleep(0.5)
json.dump(dict(os.environ), open("outlived.json", "w"))
'''
statuses = {}

def note(event, context):
    statuses[event.process_name] = event.returncode
    if len(statuses) == 4:
        pathlib.Path("ours_ended").write_text(json.dumps(statuses))

def look(context):
    pathlib.Path("configurations.json").write_text(json.dumps(context.launch_configurations))

def ours(**arguments):
    return IncludeLaunchDescription(os.environ["OURS"], launch_arguments=arguments.items())

def generate_launch_description():
    pathlib.Path("before.json").write_text(json.dumps(dict(os.environ)))
    return LaunchDescription([
        RegisterEventHandler(OnProcessExit(on_exit=note)),
        ours(params_file="params.yaml", namespace="left", max_tilt="0.001", first_run="0.9"),
        ours(params_file="params.yaml", namespace="right"),
        OpaqueFunction(function=look),
        ExecuteProcess(cmd=[sys.executable, "-c", NODE]),
    ])
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "params.yaml").write_text(PARAMETERS)
    (tmp_path / "user.launch.py").write_text(USERS_FILE)
    environment = os.environ | {"ROS_DOMAIN_ID": str(new_domain()), "OURS": str(SIM)}
    del environment["ORT_DISABLE_TELEMETRY"]  # which this process has from us

    def launch(*words):
        return subprocess.run(
            [sys.executable, "-c", LAUNCH, *map(str, words)],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=2 * WAIT_TIMEOUT,
        )

    return launch


@pytest.mark.slow
def test_a_users_node_outlives_our_fault_and_nothing_of_ours_reaches_it(launch, tmp_path):
    def taken(name):
        content = json.loads((tmp_path / name).read_text())
        (tmp_path / name).unlink()
        return content

    for _ in range(2):
        done = launch(tmp_path / "user.launch.py")
        assert "ended in fault" in done.stdout, done.stdout
        assert done.returncode == 1
        statuses = {"robot_node-1": 1, "policy_node-2": 0, "robot_node-3": 0, "policy_node-4": 0}
        assert taken("ours_ended") == statuses
        assert taken("outlived.json") == taken("before.json")
        assert done.stdout.count("a first run") == 1  # the second include did not get it
        passed = {"params_file", "namespace", "max_tilt", "first_run"}
        assert taken("configurations.json").keys() == passed


@pytest.mark.slow
@pytest.mark.parametrize(("word", "status"), [("namespace:=right", 0), ("max_tilt:=0.001", 1)])
def test_alone_the_exit_status_tells_of_a_fault(launch, word, status):
    done = launch(SIM, "params_file:=params.yaml", word)
    assert done.returncode == status, done.stdout
    assert ("ended in fault" if status else "ended in passive") in done.stdout


@pytest.mark.slow
def test_bad_input_gets_one_message_and_a_failure(launch):
    done = launch(needs.ROOT / "launch/robot.launch.py", "params_file:=params.yaml")
    assert done.returncode == 1
    assert done.stdout.count("error: driver: is missing") == 1
    assert "Traceback" not in done.stdout
