"""The keeper and the writer beside a real policy loop, with the test as robot_node and servo."""

import json
import os
import pickle
import subprocess
import sys
import time
import uuid

import numpy as np
import pytest
from support import needs
from support.bundles import write_bundle
from support.seeing import DEPTH, frame, seeing_bundle, with_cameras
from support.stack import read_bag

from simreal_deploy import Bag, RobotState, read_log
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.analysis.report import camera_section, policy_section
from simreal_deploy.analysis.report.build import build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.commissioning.alignment.look import CameraTopics, look_in_bag
from simreal_deploy.common import shared_memory
from simreal_deploy.common.link import Link
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.robot.camera import Camera
from simreal_deploy.robot.robot_file import CameraSettings
from simreal_deploy.ros.black_box import keeper as keeper_module
from simreal_deploy.ros.black_box.handle import RunDescription, faults_folder
from simreal_deploy.ros.black_box.messages import Over, Watch
from simreal_deploy.ros.config.claim import servo_address
from simreal_deploy.ros.config.run_options import NodeOptions
from simreal_deploy.servo import frames, news
from simreal_deploy.servo.messages import Hello, PolicyCommand, PolicyProfile, PolicyRequest
from simreal_deploy.servo.payloads import RobotInfo

needs.module("rclpy")

from simreal_deploy.ros.black_box import writer  # noqa: E402
from simreal_deploy.ros.policy import frame_log  # noqa: E402
from simreal_deploy.ros.policy.loop import PolicyLoop  # noqa: E402
from simreal_deploy.ros.policy.messages import Options  # noqa: E402

RING = 20  # frames
PERIOD = 20_000_000  # ns


class Stage:
    def __init__(self, arm, folder, bundle=None):
        namespace = f"/{uuid.uuid4().hex}"
        bundle = bundle or write_bundle(
            folder / "bundle", arm, ["last_action"], 0.9 * np.eye(2), bias=[0.01, 0.02]
        )
        options = NodeOptions(policy=str(bundle), robot=str(arm.path))
        signals = ["joint_pos", "joint_vel"]
        files = (str(arm.path), str(arm.source.path))
        hello = Hello(arm.joint_names, signals, 0.02, False, "base", False, [], robot_files=files)
        info = RobotInfo(**hello._asdict(), started=time.time_ns())
        self.faults = folder / "faults"
        self.snapshots = []
        self._state = RobotState.zeros(arm)
        self._ring = frames.FrameWriter(2)
        self._bridge, theirs = map(Link, Link.ends())
        self._loop = PolicyLoop(theirs, Options(options, namespace, remapped=False))
        with_cameras(self._loop)
        self.node, theirs = map(Link, Link.ends())
        node = f"{namespace}/robot_node"
        run = RunDescription(options, self.faults, namespace, node, "arm", hello, info)
        watch = Watch(namespace, 16.0, pickle.dumps(run))
        ring = shared_memory.attach(os.dup(self._ring.descriptor))
        with Link.listen(servo_address(namespace)) as listener:
            self._bridge.send(info)
            self._loop.attend()
            self._policy = Link.accept(listener)
            self.keeper = keeper_module.Keeper(theirs, watch, ring, self._keep)
            self.servo = Link.accept(listener)
        profile = self._policy.expect(PolicyProfile, 1.0, "the policy")
        self._token = profile.token
        self.announce(news.PROFILE, profile.profile, profile.token)
        self.announce(news.MODE, "run")
        self.keeper.attend(0.0)

    def _keep(self, snapshot):
        self.snapshots.append(snapshot)
        return True

    def announce(self, topic, text, token=0):
        self.servo.send(news.Announced(topic, text, time.monotonic_ns(), token))

    def tick(self, count):
        for _ in range(count):
            stamp = 10**18 + self._ring.count * PERIOD
            self._state.joint_pos[:] = self._ring.count / 100
            self._policy.send(PolicyRequest(stamp, self._token, 1, self._state.data.tobytes(), {}))
            self._loop.attend()
            answer = self._policy.expect(PolicyCommand, 1.0, "the policy")
            command = np.frombuffer(answer.command).reshape(5, 2)
            self._ring.write(stamp, frames.Mark.FRESH, self._state.data, command, None)
            self.keeper.attend(0.0)

    def fault(self, cause="tilt: fallen"):
        self.announce(news.MODE, "fault")
        self.announce(news.STATUS, json.dumps([["guard", 2, cause, {}]]))
        self.announce(news.FAULT, cause)

    def written(self, cause="tilt: fallen"):
        self.fault(cause)
        self.servo.close()
        self.keeper.attend(0.0)
        (snapshot,) = self.snapshots
        writer.write(snapshot)
        (folder,) = self.faults.iterdir()
        return folder


@pytest.fixture
def stage(arm, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "CAPACITY", RING)
    return Stage(arm, tmp_path)


def replayed(folder):
    (finding,) = Replay(Bag.open(folder)).run()
    return finding.text


def test_the_bag_has_the_rings_last_frames_and_replays_from_the_episodes_start(stage, capsys):
    stage.tick(50)
    folder = stage.written()
    assert str(folder) in capsys.readouterr().err
    log = read_log(folder)
    assert np.allclose(log.columns["joint_pos"][:, 0], np.arange(51 - RING, 50) / 100)
    bag = Bag.open(folder)
    assert bag.notes["fault"] == "tilt: fallen"
    assert [each.data for each in read_bag(folder, bag.find("mode"))] == ["run", "fault"]
    assert read_bag(folder, "/diagnostics")[0].status[0].name.endswith("/robot_node: guard")
    assert "50 commands are the same, bit for bit" in replayed(folder)


def test_an_episode_too_long_to_hold_is_kept_but_not_replayed(stage, monkeypatch):
    monkeypatch.setattr(keeper_module, "ANSWER_BYTES", 2000)
    stage.tick(50)
    assert "began before the recording" in replayed(stage.written())
    assert sum(len(data) for _, data in stage.snapshots[0].answers) <= 2000


@pytest.mark.parametrize("held", [31, 20])
def test_the_frames_that_the_ring_holds_are_kept_once(arm, tmp_path, monkeypatch, held):
    monkeypatch.setattr(frames, "CAPACITY", RING)
    monkeypatch.setattr(frame_log, "RING_BYTES", held * 8 * 6 * 4)
    stage = Stage(arm, tmp_path, seeing_bundle(tmp_path / "b", arm, {"eye": DEPTH}, ages=[7, 0]))
    stage.tick(50)  # with frames 29 to 59
    folder = stage.written()
    last, earlier = Bag.open(folder), Bag.open(folder / "episode")
    assert [bag.count(last.images[0]) for bag in (last, earlier)] == [11, held - 11]
    assert ("50 commands are the same" if held == 31 else "frame 29 of eye") in replayed(folder)


def test_a_halts_recording_is_reported_and_gives_an_image_with_its_pose(arm, tmp_path):
    stage = Stage(arm, tmp_path, seeing_bundle(tmp_path / "b", arm, {"eye": DEPTH}))
    stage.tick(20)
    folder = stage.written("camera: image eye: it is <frozen>")
    sections = [camera_section.cameras, policy_section.observations]
    page = build_report(survey_log(folder, LogOptions()), sections)
    html = page.html().partition("<script")[0]
    assert "b was halted at 0.38 s, for its image eye: it is &lt;frozen&gt;." in html
    assert "12 frames of 8 x 6 depth" in html  # the first tick came before the first state
    assert "and 40 ms at most" in html
    assert html.count("<img") == 2 * camera_section.EVEN_SAMPLES
    topics = CameraTopics(
        "policy/images/eye/image", "policy/images/eye/camera_info", CameraSettings()
    )
    look = look_in_bag(Bag.open(folder), arm, topics, at=0.19)
    assert look.image.tobytes() == frame(Camera(**DEPTH["camera"]), 36).tobytes()  # of 0.2 s
    assert look.pose.columns["joint_pos"].tolist() == [[0.1, 0.1]]
    assert look.lens.fov == pytest.approx(DEPTH["camera"]["fov"])


def test_the_states_are_kept_though_the_robots_files_have_gone(stage, arm, capsys):
    stage.tick(5)
    arm.path.unlink()
    assert len(read_log(stage.written()).time) == 5
    assert "lacks the robot" in capsys.readouterr().err


def test_a_run_without_a_fault_leaves_nothing(stage):
    stage.tick(5)
    stage.announce(news.MODE, "passive")
    stage.servo.close()
    stage.node.send(Over())
    stage.node.close()
    stage.keeper.attend(100.0)
    assert stage.keeper.done
    assert not stage.snapshots


def test_each_fault_is_kept_once_with_two_seconds_after_it(stage):
    for count, start in enumerate([10.0, 20.0]):
        stage.tick(5)
        stage.fault()
        for now in (start, start + 1.9):
            stage.keeper.attend(now)
        assert len(stage.snapshots) == count
        stage.keeper.attend(start + 2.0)
        assert len(stage.snapshots) == count + 1
    stage.fault()  # with no frame since, as of a frozen servo process
    for now in (30.0, 40.0):
        stage.keeper.attend(now)
    assert len(stage.snapshots) == 2


def test_a_stop_that_outlasts_the_ring_keeps_its_beginning(stage):
    stage.tick(5)
    stage.announce(news.STOPPING_FOR, "battery: at 9%")
    for now in (1.0, 9.0):
        stage.keeper.attend(now)
    assert [each.cause for each in stage.snapshots] == ["battery: at 9%"]


def test_the_death_of_robot_node_and_then_of_the_servo_process_are_both_kept(stage):
    stage.tick(5)
    stage.node.close()
    for now in (1.0, 9.0):
        stage.keeper.attend(now)
    stage.tick(5)
    assert not stage.keeper.done
    stage.servo.close()
    stage.keeper.attend(10.0)
    causes = [each.cause for each in stage.snapshots]
    assert causes == ["robot_node has died", "the servo process has died"]
    assert stage.keeper.done


def test_an_emulators_faults_lie_apart_from_a_robots(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def folder(**values):
        return faults_folder(NodeOptions(policy="", robot="", **values)).relative_to(tmp_path)

    assert str(folder()) == "simreal/faults"
    assert str(folder(emulate=True)) == "simreal/emulated_faults"
    assert str(folder(record_faults=str(tmp_path / "mine"))) == "mine"


def test_the_keeper_imports_no_heavy_library():
    script = "import sys, simreal_deploy.ros.black_box.keeper; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "simreal_deploy.servo.news" in done.stdout.split()
    assert not {"numpy", "pydantic", "rclpy"} & set(done.stdout.split())
