"""Public policies whose conventions only code has, from a script to a bundle that walks."""

import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import needs

from simreal_deploy import InputError, Robot, RobotState, SimulatedRobot
from simreal_deploy.capture.capture import capture
from simreal_deploy.capture.script import Script
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides

pytestmark = pytest.mark.slow


class Captured:
    def __init__(self, folder, script, case, *networks, keys=(), command=None):
        root = needs.shared() / "exports" / case
        self.folder = folder
        self.scene = root / "robot/scene.xml"
        self.networks = [root / "upstream" / name for name in networks]
        words = [sys.executable, Path(__file__).parent / "scripts" / script, self.scene]
        script = Script(list(map(str, words + self.networks)), list(keys))
        self.notes = "\n".join(capture(script, folder / "trace.npz", command).assumptions)
        self.trace = dict(np.load(folder / "trace.npz"))

    def imported(self, **settings):
        """The policy.yaml, once the bundle has given the script's targets."""
        self.robot_file = self.folder / "robot.yaml"
        self.robot_file.write_text(
            yaml.safe_dump({"format": 1, "model": str(self.scene), **settings})
        )
        robot = Robot.load(self.robot_file)
        overrides = Overrides(trace=self.folder / "trace.npz")
        policy, _ = import_policy(self.networks[0], robot, self.folder / "bundle", overrides)
        state = RobotState.zeros(robot)
        assert self.trace["joint_names"].tolist() == robot.joint_names
        for tick, wanted in enumerate(self.trace["target_pos"][:300]):
            for key in ("joint_pos", "joint_vel", "base_quat", "base_ang_vel", "base_lin_vel"):
                setattr(state, key, self.trace[key][tick])
            got = policy.step(state, self.trace["command"][tick]).target_pos
            assert np.abs(got - wanted).max() < 1e-3
        return yaml.safe_load(policy.bundle.path.read_text())

    def speed(self):
        robot = SimulatedRobot(self.folder / "bundle", self.robot_file)
        robot.run(1.0, command=[0.5, 0, 0])
        return robot.run(1.5).mean_velocity[0]


def terms(document):
    return {each["term"]: each for each in next(iter(document["observations"].values()))["terms"]}


def test_own_pd_with_a_clip_a_gamepad_and_a_late_start(tmp_path):
    run = Captured(tmp_path, "lite3.py", "deeprobotics_lite3", "policy.onnx", keys=["r"])
    document = run.imported()
    assert "hidden by a torque limit" in run.notes
    assert "estimate" not in run.notes
    assert document["rate"] == 50
    assert {(joint["kp"], joint["kd"]) for joint in document["joints"]} == {(30, 1)}
    assert [joint["default"] for joint in document["joints"]] == [0, -0.65, 1.3] * 4
    assert terms(document)["command"] == {"term": "command"}
    assert run.speed() == pytest.approx(0.462, abs=0.05)


def test_a_control_callback_and_a_clock_that_follows_the_command(tmp_path):
    run = Captured(tmp_path, "apollo.py", "playground_apollo", "apollo_policy.onnx")
    with pytest.raises(InputError, match=r"observes the site imu of torso_link.*\{site: imu\}"):
        run.imported()
    clock = terms(run.imported(imu={"site": "imu"}))["clock"]
    assert clock["period"] == 0.8
    assert clock["pace"] == {"gain": pytest.approx(1 / 3), "up_to": 1.5, "above": 0.01}
    assert clock["standstill"] == {"below": 0.01, "phase": 0.5}
    assert run.speed() == pytest.approx(0.5, abs=0.15)


def test_torchscript_with_stacked_frames_and_damping_for_kd(tmp_path):
    needs.module("torch")
    run = Captured(tmp_path, "tienkung.py", "tienkung_lab_walk", "walk.pt")
    document = run.imported(damping_is_motor_kd=True)
    history = document["observations"]["obs"]["history"]
    assert history == {"length": 10, "layout": "per_frame", "fill": "zeros"}
    assert terms(document)["clock"]["phases"] == [0.38, 0.88]
    assert (document["joints"][0]["kp"], document["joints"][0]["kd"]) == (700, 10)
    assert "guessed" not in document
    assert run.speed() == pytest.approx(0.5, abs=0.2)


def test_an_encoder_a_thread_and_a_command_that_only_the_input_has(tmp_path):
    files = [f"policy/isaacgym/{name}.onnx" for name in ("policy", "encoder")]
    run = Captured(tmp_path, "tron1.py", "limx_tron1_pf", *files, command=[0.3, 0, 0])
    document = run.imported()
    assert "the scale of vx is 1, by --command" in run.notes
    assert "the scale of wz is only an estimate" in run.notes
    assert "the scale of wz is only an estimate" in (tmp_path / "bundle/policy.yaml").read_text()
    assert list(terms(document))[::7] == ["network_output", "constant"]
    assert list(document["encoders"]) == ["encoder"]
