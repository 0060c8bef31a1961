"""What a process loads before it does anything."""

import subprocess
import sys

from support import needs

OFFLINE = {"scipy", "matplotlib", "onnx", "torch", "viser", "distributed", "cmaes"}


def loaded_by(*modules):
    code = f"import sys, {', '.join(f'simreal_deploy.{each}' for each in modules)}"
    command = [sys.executable, "-c", f"{code}; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_the_help_loads_no_numerical_library():
    assert not loaded_by("cli.main") & {"numpy", "pydantic", "rclpy", *OFFLINE}


def test_a_run_loads_nothing_that_only_fits_and_reports_need():
    needs.module("rclpy")
    nodes = (f"ros.nodes.{name}_node" for name in ("robot", "policy", "recorder", "twin"))
    assert not loaded_by("ros.supervisor", "servo.__main__", *nodes) & OFFLINE


def test_nothing_slow_is_loaded_on_the_way_to_the_first_tick():
    needs.module("rclpy")
    assert not loaded_by("ros.nodes.robot_node") & {"mujoco", "numba", "onnxruntime"}
    assert "onnxruntime" not in loaded_by("servo.__main__")
