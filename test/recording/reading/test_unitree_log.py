import sqlite3

import numpy as np
import pytest
import yaml
from support import needs

from simreal_deploy import InputError, Robot
from simreal_deploy.drivers.unitree import codec
from simreal_deploy.drivers.unitree.variants import NO_POSITION, VARIANTS
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.log import LogOptions, read_log
from simreal_deploy.recording.repair import repair_bag

HUMBLE = """
CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT);
CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
"""


def humble_bag(path, family):
    """Each motor is at its slot's number, and aims half a radian higher."""
    states, commands = (getattr(codec, f"{family.upper()}_{kind}") for kind in ("STATE", "COMMAND"))
    state = states.blank()
    command = commands.blank()
    motors = state["motor_state"]
    orders = command["motor_cmd"]
    motors["q"] = np.arange(len(motors))
    motors["dq"] = 0.25
    motors["tau_est"] = 3
    motors["temperature"] = 130 if family == "go" else (50, 100)
    state["imu_state"]["quaternion"] = (1, 0, 0, 0)
    state["imu_state"]["gyroscope"] = (1, 0, 0)
    orders["q"] = motors["q"] + 0.5
    orders["kp"] = 20
    orders["kd"] = 0.5
    orders["mode"] = 1
    orders["mode"][0] = 0
    if family == "go":
        orders["q"][1] = NO_POSITION
    database = sqlite3.connect(path)
    database.executescript(HUMBLE)
    topics = {"/lowstate": "LowState", "/lowcmd": "LowCmd", "/lf/lowstate": "LowState"}
    for name, kind in topics.items():
        row = name, f"unitree_{family}/msg/{kind}"
        database.execute("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr')", row)
    for time in range(0, 10**7, 2 * 10**6):
        rows = (1, time, states.encode(state)), (2, time + 1000, commands.encode(command))
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    database.commit()
    database.close()
    return path


def robot_with(folder, model, **settings):
    (folder / "robot.yaml").write_text(
        yaml.safe_dump({"format": 1, "model": str(model), **settings})
    )
    return Robot.load(folder / "robot.yaml")


def test_a_go2s_bag_reads_without_definitions_and_so_does_its_repair(tmp_path):
    options = LogOptions(robot=Robot.load("go2"))
    log = read_log(humble_bag(tmp_path / "go.db3", "go"), options)
    row = {
        k: dict(zip(log.joint_names, v[0], strict=True))
        for k, v in log.columns.items()
        if v.shape[1:] == (12,)
    }
    assert log.time.tolist() == [0, 0.002, 0.004, 0.006, 0.008]
    assert (row["joint_pos"]["FL_hip_joint"], row["target_pos"]["RL_calf_joint"]) == (3, 11.5)
    assert (row["kp"]["FR_thigh_joint"], row["kp"]["FR_calf_joint"]) == (0, 20)
    assert [name for name, on in row["torque_enable"].items() if not on] == ["FR_hip_joint"]
    assert set(row["joint_temperature"].values()) == {130}
    assert log.columns["base_ang_vel"][0].tolist() == [1, 0, 0]
    repair_bag(Bag.open(tmp_path / "go.db3"), tmp_path / "copy")
    np.testing.assert_equal(read_log(tmp_path / "copy", options).columns, log.columns)


def test_a_bare_model_is_matched_by_name_and_a_calibration_applies(tmp_path):
    calibration = {"FL_hip_joint": {"zero": 1.0, "direction": -1}}
    robot = robot_with(tmp_path, needs.ROOT / "models/robots/go2.xml", calibration=calibration)
    log = read_log(humble_bag(tmp_path / "go.db3", "go"), LogOptions(robot=robot))
    names = ("joint_pos", "joint_vel", "target_pos")
    assert [log.columns[n][0, robot.index("FL_hip_joint")] for n in names] == [-2, -0.25, -2.5]


def test_a_g1s_imu_is_turned_through_its_waist(tmp_path):
    (tmp_path / "g1.xml").write_text("""
    <mujoco><worldbody><body><freejoint/><geom size="0.1"/>
      <body><joint name="waist_yaw_joint"/><geom size="0.1"/><site name="torso"/></body>
      <body><joint name="left_knee_joint"/><geom size="0.1"/></body>
    </body></worldbody></mujoco>""")
    robot = robot_with(
        tmp_path, "g1.xml", imu={"site": "torso"}, drivers={"unitree": {"variant": "g1"}}
    )
    log = read_log(humble_bag(tmp_path / "hg.db3", "hg"), LogOptions(robot=robot))
    assert VARIANTS["g1"].motors[12].name == "waist_yaw"
    assert log.columns["joint_pos"][0].tolist() == [12, 3]
    assert log.columns["joint_temperature"][0].tolist() == [65, 65]
    assert log.columns["base_ang_vel"][0] == pytest.approx([np.cos(12), -np.sin(12), 0.25])


@pytest.mark.parametrize(
    ("robot", "problem"),
    [
        (None, "give the robot with --robot"),
        ("go2", "is 'go2', but the bag is of one of g1, .*h1_2"),
        ("two_link_arm", "does not tell which motor each joint is"),
    ],
)
def test_the_motor_order_is_never_guessed(tmp_path, robot, problem):
    with pytest.raises(InputError, match=problem):
        read_log(
            humble_bag(tmp_path / "hg.db3", "hg"), LogOptions(robot=robot and Robot.load(robot))
        )
