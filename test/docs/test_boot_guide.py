"""The files of the guide to a service at boot."""

import shutil
import subprocess

import pytest
from support import manual, needs

from simreal_deploy.ros.given_options import plan_run

PAGE = needs.ROOT / "docs/guides/boot.md"


def save(name, folder):
    (text,) = (each for each in manual.blocks(PAGE, "yaml", "ini") if each.startswith(f"# {name}"))
    (folder / name).write_text(text)
    return folder / name


def test_the_parameter_file_plans_a_recorded_run_that_waits_on_this_host(tmp_path, monkeypatch):
    needs.module("rclpy")
    needs.module("cyclonedds")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(needs.ROOT / "models/policies/go2_walk", "my_policy")
    shutil.copy(needs.ROOT / "config/robots/go2.yaml", "robot.yaml")
    _, plan = plan_run({"namespace": "boot"}, str(save("run.yaml", tmp_path)))
    assert [each.name for each in plan.processes] == ["robot_node", "policy_node", "recorder_node"]
    assert {'driver:="unitree"', "start:=false"} <= set(plan.processes[0].command)
    assert plan.processes[0].environment["SIMREAL_LAN"] == "0"


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze comes only with systemd")
    command = ["systemd-analyze", "verify", save("simreal.service", tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simreal.service" not in done.stderr  # an unknown key is only a warning
