"""What is in the files that the commands write."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from support import needs, robots
from support.bundles import write_bundle

from simreal_deploy import InputError, SimrealError, SimulatedRobot

SIZE = (64, 48)
# A green tetrahedron for the eye, around the arm's own shapes.
MESHED = robots.ARM.replace(
    "<worldbody>",
    """<asset><mesh name="shell" vertex="0 0 -.1  .3 -.1 0  .3 .1 0  0 0 .2"/></asset>
    <worldbody><camera name="away" pos="0 0 5" euler="3.14 0 0"/>""",
).replace('mass="0.5"/>', 'mass="0.5"/><geom type="mesh" mesh="shell" rgba="0 1 0 1" mass="0"/>')


def strongly(pixels, channel):
    """Where red, green or blue stands far above both other channels."""
    pixels = pixels.astype(int)
    return pixels[..., channel] - np.delete(pixels, channel, -1).max(axis=-1) > 35


def test_an_evaluation_shows_its_first_failure(simreal, walker, decode, tmp_path):
    write_bundle(tmp_path / "b", walker)
    (tmp_path / "w.yaml").write_text("format: 1\nstate_loss: {choice: [0, 1]}")
    line = "evaluate b --robot walker --world w.yaml --settled --episodes 4 --duration 0.6"
    status, said = simreal(f"{line} --workers 1 --no-search --video v.mp4")
    first = said.split("such as episode ")[1].split()[0]
    assert (status, "warning" in said) == (0, False)
    assert f"wrote v.mp4: episode {first}, the first that failed" in said
    assert strongly(decode("v.mp4")[-1, -1], 0).mean() > 0.9  # the red band


def test_a_log_is_shown_with_its_meshes_as_it_moved(simreal, write_log, decode, tmp_path):
    arm = robots.write_robot(tmp_path / "meshed", MESHED)
    write_log(arm, joint_pos=np.linspace([-1, 0], [1, 0], 21))
    assert simreal("render log.npz --robot meshed -o v.mp4")[0] == 0
    frames = decode("v.mp4")
    assert frames.shape == (6, 120, 160, 3)
    rows = [np.nonzero(strongly(frame, 1))[0].mean() for frame in frames]
    assert (np.diff(rows) > 0).all()  # the shoulder turns the arm downwards


@pytest.mark.parametrize("ghost", ["twin", "prediction"])
def test_a_ghost_is_blue(simreal, write_log, decode, arm, ghost):
    write_log(arm, rows=9)
    assert simreal(f"render log.npz --robot arm -o v.mp4 --ghost {ghost} --azimuth 90")[0] == 0
    assert simreal("render log.npz --robot arm -o plain.mp4 --azimuth 90")[0] == 0
    middle = np.s_[:, 40:70]  # between the captions
    assert strongly(decode("v.mp4")[middle], 2).any(axis=(1, 2)).all()
    assert not strongly(decode("plain.mp4")[middle], 2).any()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o v.mp4", "give --robot"),
        ("--robot arm -o log.npz", "end its name with .mp4"),
        ("--robot arm -o old.mp4", "exists already"),
        ("--robot arm -o v.mp4 --size 161x120", "even width"),
        ("--robot arm -o v.mp4 --size 9000x9000", "16 to 4096"),
        ("--robot arm -o v.mp4 --size hd", "like 1280x720"),
        ("--robot arm -o v.mp4 --start 5", "from 0 to 0.20 s"),
        ("--robot arm -o v.mp4 --speed 1e-9", "raise --speed"),
        ("--robot arm -o v.mp4 --world harsh", "add --ghost"),
    ],
)
def test_a_slip_is_refused(simreal, write_log, arm, tmp_path, flags, words):
    write_log(arm)
    (tmp_path / "old.mp4").write_text("kept")
    status, said = simreal(f"render log.npz {flags}")
    assert (status, words in said) == (2, True)
    assert [each.read_text() for each in tmp_path.glob("*.mp4")] == ["kept"]


@pytest.mark.slow
def test_without_opengl_there_is_one_message_before_any_episode(tmp_path):
    needs.video()
    words = ["evaluate", "go2_walk", "--robot", "go2", "--video", "v.mp4"]
    driverless = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    driverless.pop("MUJOCO_GL", None)
    line = [sys.executable, "-m", "simreal_deploy.cli.main", *words]
    run = subprocess.run(line, cwd=tmp_path, env=driverless, capture_output=True, text=True)
    (message,) = (run.stdout + run.stderr).splitlines()
    assert (run.returncode, "apt install libegl1" in message) == (2, True)


def test_a_frame_shows_edits_and_the_models_cameras(tmp_path):
    needs.video()
    arm = robots.write_robot(tmp_path / "meshed", MESHED)
    robot = SimulatedRobot(write_bundle(tmp_path / "b", arm), arm.path)
    assert strongly(robot.frame(size=SIZE), 1).any()
    assert not strongly(robot.frame("away", size=SIZE), 1).any()
    robot.model.geom_rgba[:] = [1, 0, 0, 1]
    assert strongly(robot.frame(size=SIZE), 0).any()
    with pytest.raises(InputError, match="away"):
        robot.frame("head", size=SIZE)


def test_a_model_without_shapes_is_drawn_as_sticks(tmp_path):
    needs.video()
    inertial = '<inertial pos="0.1 0 0" mass="0.3" diaginertia="0.01 0.01 0.01"/>'
    arm = robots.write_robot(tmp_path / "bare", re.sub("<geom fromto.*/>", inertial, robots.ARM))
    pixels = SimulatedRobot(write_bundle(tmp_path / "b", arm), arm.path).frame(size=(160, 120))
    drawn = (pixels != pixels[0, 0]).any(axis=2)
    assert drawn.any(axis=0).sum() > 3 * drawn.sum(axis=0).max() > 0  # long and thin


def test_a_block_that_fails_still_leaves_its_video(arm, decode, tmp_path):
    needs.video()
    robot = SimulatedRobot(write_bundle(tmp_path / "b", arm), arm.path)

    def film():
        with robot.video(tmp_path / "v.mp4", size=SIZE):
            robot.run(0.2)
            robot.reset()

    with pytest.raises(SimrealError, match="before or after its block"):
        film()
    assert len(decode(tmp_path / "v.mp4")) == 5
    with pytest.raises(InputError, match="would be empty"), robot.video(tmp_path / "w.mp4"):
        pass
