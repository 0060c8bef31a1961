import numpy as np
import pytest
from support import needs

from simreal_deploy import InputError, Robot
from simreal_deploy.recording.reading import npz_log
from simreal_deploy.recording.reading.log import read_log

POSITIONS = np.arange(6.0).reshape(3, 2) / 10
BASE = {"time": [0, 0.1, 0.2], "joint_names": ["b", "a"], "joint_pos": POSITIONS}


@pytest.fixture
def read(tmp_path):
    def read(**changes):
        arrays = {key: value for key, value in (BASE | changes).items() if value is not None}
        np.savez_compressed(tmp_path / "log.npz", **arrays)
        return read_log(tmp_path / "log.npz")

    return read


def test_constants_are_broadcast_and_other_keys_ignored(read, monkeypatch):
    monkeypatch.setattr(npz_log, "ROWS", 2)
    extra = np.array([{"never": "unpickled"}])
    log = read(
        kp=[1, 2],
        kd=3,
        torque_enable=[1, 0, 1],
        target_pos=np.asfortranarray(POSITIONS),
        extra=extra,
    )
    assert log.columns["kp"].tolist() == [[1, 2]] * 3
    assert log.columns["kd"].tolist() == [[3, 3]] * 3
    assert log.columns["torque_enable"].tolist() == [[True] * 2, [False] * 2, [True] * 2]
    assert log.columns["target_pos"].tolist() == POSITIONS.tolist()
    assert log.assumptions == ["ignored, as no log has such keys: extra"]


def test_time_may_start_again_in_a_new_segment(read):
    assert read(time=[0, 0.1, 0], segment=[0, 0, 1]).columns["segment"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"joint_pos": None}, "joint_pos: is missing"),
        ({"joint_pos": POSITIONS.T}, r"has shape \(2, 3\); save it as \(3, 2\)"),
        ({"joint_pos": POSITIONS.astype(object)}, "holds Python objects"),
        ({"joint_pos": np.where(POSITIONS > 0.3, np.nan, 0)}, "is not finite in row 2"),
        ({"joint_names": ["a", "a"]}, "lists 'a' twice"),
        ({"time": []}, "save one value for each sample"),
        ({"time": [0, 0.1, 0.1]}, "0.1 follows 0.1"),
        ({"kp": [1, 2, 3]}, r"kp: has shape \(3,\)"),
    ],
)
def test_a_wrong_array_is_named(read, changes, problem):
    with pytest.raises(InputError, match=problem):
        read(**changes)


def test_a_file_damaged_at_any_byte_is_refused_or_reads_the_same(tmp_path):
    np.savez_compressed(path := tmp_path / "log.npz", **BASE)
    data = path.read_bytes()
    refused = 0
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        try:
            assert read_log(path).columns["joint_pos"].tolist() == POSITIONS.tolist()
        except InputError:
            refused += 1
    assert refused > len(data) / 2


def test_joints_are_put_in_the_robots_order(read):
    robot = Robot.load("two_link_arm")
    first, second = robot.joint_names
    robot.file.aliases["other"] = first
    log = read(joint_names=[second, "other"]).for_robot(robot)
    assert (log.joint_names, log.columns["joint_pos"][0].tolist()) == ([first, second], [0.1, 0])
    log = read(joint_names=["jaw", second]).for_robot(robot)
    assert (log.joint_names, log.columns["joint_pos"][0].tolist()) == ([second], [0.1])
    assert "the robot has no jaw" in log.assumptions[0]
    with pytest.raises(InputError, match="unknown joint 'b'"):
        read().for_robot(robot)
    with pytest.raises(InputError, match="twice, under different names"):
        read(joint_names=[first, "other"]).for_robot(robot)


def test_the_public_logs_read():
    count = 0
    for path in (needs.shared() / "logs").rglob("*.npz"):
        with np.load(path) as arrays:
            if "time" in arrays:
                log = read_log(path)
                count = count + 1
                columns = ["joint_pos", *{"target_pos"} & set(arrays)]  # some logs have no commands
                log.require(*columns)
                for name in columns:
                    assert (log.columns[name] == arrays[name]).all()
    assert count >= 50
