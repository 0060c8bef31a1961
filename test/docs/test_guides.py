"""Follows the README and each guide as a reader would: writes its files, and types its commands."""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml
from support import manual, needs, urdfs
from support.bundles import write_linear
from support.stack import SIMREAL, WAIT_TIMEOUT, new_domain

from simreal_deploy.sim.world import World

GUIDES = needs.ROOT / "docs/guides"
# The emulator shares the CPU with the nodes, so these robots' watchdogs are longer.
PATIENT = "guard: {stand_time: 0.3, stop_time: 0.1, state_timeout: 0.4, servo_timeout: 0.4}\n"


class Reader:
    def __init__(self, folder):
        self.folder = folder / "work"
        self.heard = {}
        tools = folder / "bin"
        self.folder.mkdir()
        tools.mkdir()
        make = [needs.program("make"), "-f", needs.ROOT / "Makefile", f"BIN={tools}"]
        builds = importlib.metadata.distributions(name="setuptools")
        recent = any(int(each.version.split(".")[0]) > 70 for each in builds)
        at_hand = ["--no-build-isolation"] * recent  # saves fetching another
        for name, before, after in [
            ("simreal", SIMREAL, []),
            ("python", [sys.executable], []),
            ("pytest", [sys.executable, "-m", "pytest"], []),
            ("pip", [sys.executable, "-m", "pip"], ["--target", folder / "site", *at_hand]),
            ("make", make, ["--assume-old=.venv/runnable"]),
        ]:
            first, last = (shlex.join(map(str, words)) for words in (before, after))
            (tools / name).write_text(f'#!/bin/sh\nexec {first} "$@" {last}\n')
            (tools / name).chmod(0o755)
        self._environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "VENV")}
        for name, path in (("PATH", tools), ("PYTHONPATH", folder / "site")):
            paths = filter(None, (str(path), os.environ.get(name)))
            self._environment[name] = os.pathsep.join(paths)

    def type(self, line, status=0):
        """Gives all that it printed."""
        done = subprocess.run(
            ["sh", "-c", line],
            cwd=self.folder,
            env=self._environment | {"ROS_DOMAIN_ID": str(new_domain())},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3 * WAIT_TIMEOUT,
        )
        assert done.returncode == status, f"{line}\n{done.stdout}"
        return done.stdout

    def follow(self, page, but=()):
        """A block that begins with a file's name is that file. One for hardware is left out."""
        for token in manual.tokens(page):
            if token.type != "fence" or token.content.startswith("# On hardware"):
                continue
            if named := re.match(r"# (\S+\.\w+)\n", token.content):
                path = self.folder / named[1]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(token.content + PATIENT * (path.name == "robot.yaml"))
            elif token.info == "sh":
                for line in manual.lines(token.content):
                    if not line.startswith(but):
                        self.heard[line] = self.type(line, status=int("--mishap" in line))

    def after(self, start):
        """The first line that began so, and what it printed."""
        return next(each for each in self.heard.items() if each[0].startswith(start))


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.mark.slow
def test_the_readme_walks_the_go2_and_says_what_comes_next(reader):
    needs.module("rclpy")
    reader.follow(needs.ROOT / "README.md", but="make test")
    _, said = reader.after("make demo")
    assert "stand > run > stopping > passive" in said
    assert abs(float(re.search(r"at (\S+) m/s", said)[1]) - 0.5) < 0.1
    assert list(reader.folder.glob("recordings/*/sim/world.yaml"))
    assert (reader.folder / re.search(r"  simreal replay (.*)", said)[1] / "bundle").is_dir()


def write_isaac_run(folder, *more_terms):
    """Laid out as a stock Go2 task is. Its network only stands, and is in no hurry."""
    names = ["base_lin_vel", "base_ang_vel", "projected_gravity", "generated_commands"]
    names += ["joint_pos_rel", "joint_vel_rel", "last_action", *more_terms]
    terms = {name: {"func": f"isaaclab.envs.mdp.observations:{name}"} for name in names}
    terms["generated_commands"]["params"] = {"command_name": "go"}
    action = {"class_type": "isaaclab.envs.mdp:JointPositionAction", "joint_names": [".*"]}
    robot = {
        "init_state": {"joint_pos": {".*_thigh_joint": 0.8, ".*_calf_joint": -1.5}},
        "actuators": {"legs": {"joint_names_expr": [".*"], "stiffness": 40.0, "damping": 1.0}},
    }
    env = {
        "sim": {"dt": 0.005},
        "decimation": 40,
        "scene": {"robot": robot},
        "observations": {"policy": terms},
        "actions": {"joint_pos": action | {"scale": 0.25, "use_default_offset": True}},
        "commands": {"go": {"class_type": "isaaclab.envs.mdp:UniformVelocityCommand"}},
    }
    write_linear(folder / "exported/policy.onnx", np.zeros((48 + 187 * len(more_terms), 12)))
    (folder / "params").mkdir()
    (folder / "params/env.yaml").write_text(yaml.safe_dump(env, sort_keys=False))
    (folder / "params/agent.yaml").write_text("clip_actions: null\n")


@pytest.mark.slow
@pytest.mark.realtime
def test_an_isaac_lab_policy_gets_to_the_emulated_go2(reader):
    needs.module("rclpy")
    needs.module("cyclonedds")
    write_isaac_run(reader.folder / "my_run")
    write_isaac_run(reader.folder / "my_rough_run", "height_scan")
    copy = reader.folder / "config/robots/go2.yaml"
    copy.parent.mkdir(parents=True)
    copy.write_text((needs.ROOT / "config/robots/go2.yaml").read_text() + PATIENT)
    reader.follow(GUIDES / "isaac_lab_go2.md")
    assert "base velocity is estimated" in reader.after("simreal check")[1]
    assert "5 of 5 survived" in reader.after("simreal evaluate")[1]
    assert "ended in passive, after 1.0 s of policy" in reader.after("simreal run")[1]
    blind = yaml.safe_load((reader.folder / "my_blind_policy/policy.yaml").read_text())
    assert "inputs" not in blind


@pytest.mark.slow
@pytest.mark.realtime
def test_a_driver_of_ones_own_moves_an_arm_and_faults_without_its_cable(reader):
    needs.module("rclpy")
    from simreal_deploy.recording.reading.log import read_log

    limit = '<limit lower="-2" upper="2" effort="10" velocity="6"/>'
    links = [urdfs.link(name) for name in ("base", "upper", "lower")]
    joints = [("shoulder", "base", "upper"), ("elbow", "upper", "lower")]
    parts = "".join([*links, *(urdfs.joint(*each, inside=limit) for each in joints)])
    (reader.folder / "arm.urdf").write_text(f'<robot name="arm">{parts}</robot>')
    reader.follow(GUIDES / "own_robot.md")
    log = read_log(reader.folder / "trial").columns
    running = log["mode"] == "run"
    assert np.ptp(log["joint_pos"][running], axis=0).max() > 0.2
    assert np.median(np.abs(log["joint_pos"] - log["target_pos"])[running]) < 0.15
    assert "fault, stale_state" in reader.after("simreal run")[1]


@pytest.mark.slow
def test_a_camera_policy_is_imported_checked_and_evaluated(reader):
    """Its runs on the emulator need two idle cores; benchmarks/camera_stairs.py makes them."""
    export = needs.shared() / "vision/instinct_g1_hiking/upstream"
    (reader.folder / "my_run").symlink_to(export)
    reader.follow(GUIDES / "camera_policy.md", but=("simreal run", "simreal rep"))
    assert "35, 30, 25, 20, 15, 10, 5, 0 ticks old" in reader.after("simreal import")[1]
    assert "rt/secondary_imu" in reader.after("simreal check")[1]
    assert "4 of 4 survived" in reader.after("simreal evaluate")[1]


@pytest.mark.slow
def test_the_ranges_from_a_bag_hold_the_truth(reader):
    needs.module("rclpy")
    reader.follow(GUIDES / "bag_to_ranges.md")
    hidden = World.load(reader.folder / "hidden.yaml")
    truth = {(each.key, each.axis): each.value for each in hidden.entries()}
    ranges = list(World.load(reader.folder / "ranges.yaml").entries())
    assert len(ranges) == 6
    widths = {"command_delay": 0.008, "added_mass": 1.4, "com_offset": 0.04, "strength": 0.25}
    for entry in ranges:
        low, high = entry.value.span
        assert low < truth[entry.key, entry.axis] < high
        assert 0.9 < (high - low) / widths[entry.name] < 3
    assert "class WorldEventsCfg" in (reader.folder / "world_events.py").read_text()


@pytest.mark.slow
def test_the_gate_passes_a_good_policy_and_stops_a_bad_one(reader):
    bundle = shutil.copytree(needs.ROOT / "models/policies/go2_walk", reader.folder / "policy")
    reader.follow(GUIDES / "ci_gate.md")
    assert "1 passed" in reader.after("pytest")[1]
    workflow = yaml.safe_load((reader.folder / ".github/workflows/policy.yml").read_text())
    steps = [step["run"] for step in workflow["jobs"]["gate"]["steps"] if "run" in step]
    assert steps[1:] == list(reader.heard)

    text = (bundle / "policy.yaml").read_text()
    (bundle / "policy.yaml").write_text(
        text.replace("position, scale: 0.25", "position, scale: 0.1")
    )
    reader.type("sh gate.sh", status=1)
    assert "<failure" in (reader.folder / "results/gate.xml").read_text()
