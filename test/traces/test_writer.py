import subprocess
import sys

import numpy as np
import pytest

from simreal_deploy.traces import writer as module
from simreal_deploy.traces.writer import TraceWriter

TICK = {
    "joint_pos": [0.1, 0.2],
    "joint_vel": [0, 0],
    "observation": [1, 2, 3],
    "action": [1, -1],
    "target_pos": [0.5, -0.5],
}


@pytest.fixture
def writer():
    return TraceWriter(["elbow", "shoulder"], 0.02, kp=[30, 60], kd=1)


def saved(writer, folder):
    writer.save(folder / "trace.npz")
    return np.load(folder / "trace.npz")


def test_the_file_has_a_row_a_tick(writer, tmp_path):
    for _ in range(3):
        writer.add(**TICK, command=[0.5], inputs={"scan": [7, 8]})
    file = saved(writer, tmp_path)
    assert file["time"].tolist() == [0, 0.02, 0.04]
    assert file["joint_names"].tolist() == ["elbow", "shoulder"]
    assert (file["kp"].tolist(), file["kd"].tolist()) == ([30, 60], [1, 1])
    assert file["input.scan"].tolist() == [[7, 8]] * 3
    assert file["command"].shape == (3, 1)


def test_a_simulators_buffer_is_copied(writer, tmp_path):
    buffer = np.zeros((1, 2))
    for _ in range(2):
        writer.add(**TICK | {"joint_pos": buffer})
        buffer += 1
    assert saved(writer, tmp_path)["joint_pos"].tolist() == [[0, 0], [1, 1]]


def test_a_tensor_is_fetched_from_its_device(writer, tmp_path):
    class Tensor:
        detach = cpu = lambda self: self

        def numpy(self):
            return np.array([[3.0, 4.0]])

    writer.add(**TICK | {"action": Tensor()})
    assert saved(writer, tmp_path)["action"].tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation": np.zeros((64, 3))}, r"observation: has shape \(64, 3\); pass one env"),
        ({"joint_vel": [0, 0, 0]}, "joint_vel: has 3 values; pass 2"),
        ({"base_quat": [0, 0, 0]}, "base_quat: has 3 values; pass 4"),
        ({"gyro": [0, 0, 0]}, "gyro: is none of .*base_ang_vel"),
        ({"command": [0]}, "command: give it at every tick"),
        ({"action": [0]}, "action: give it at every tick, with the same size"),
    ],
)
def test_a_slip_is_refused_at_its_tick(writer, change, message):
    writer.add(**TICK)
    with pytest.raises(ValueError, match=message):
        writer.add(**TICK | change)


def test_gains_are_one_or_one_a_joint():
    with pytest.raises(ValueError, match="kp: has 3 values; pass 2"):
        TraceWriter(["a", "b"], 0.02, kp=[1, 2, 3], kd=1)


def test_nothing_empty_is_saved_and_nothing_overwritten(writer, tmp_path):
    with pytest.raises(ValueError, match="no ticks"):
        saved(writer, tmp_path)
    writer.add(**TICK)
    saved(writer, tmp_path)
    with pytest.raises(FileExistsError):
        saved(writer, tmp_path)


def test_a_copy_of_the_file_needs_nothing_of_ours():
    script = f"import runpy, sys; runpy.run_path({module.__file__!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in loaded
    assert not {"simreal_deploy", "scipy", "yaml"} & set(loaded)
