import contextlib
import sqlite3

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.interpolate import BPoly
from support.ros_messages import cdr, foreign_bag, header, joint_state, make

from simreal_deploy.recording.reading import sqlite_file
from simreal_deploy.recording.reading.log import LogOptions, read_log, stream_log
from simreal_deploy.recording.reading.trajectory import spline

MS = 10**6
START = 1_700_000_000_000 * MS
TOPIC = "/arm/joint_trajectory"
STATE = "control_msgs/msg/JointTrajectoryControllerState"


def states(count=100, clock=START):
    """At rest at 1 and -1, every 10 ms."""
    return [
        ("/joint_states", START + ms * MS, joint_state("ab", [1, -1], stamp=clock + ms * MS))
        for ms in range(0, 10 * count, 10)
    ]


def point(ms, positions=(), velocities=(), effort=()):
    rows = (np.array(row, float) for row in (positions, velocities, (), effort))
    after = make("builtin_interfaces/Duration", *divmod(ms * MS, 10**9))
    return make("trajectory_msgs/JointTrajectoryPoint", *rows, after)


def sent(ms, names, *points, stamp=0, topic=TOPIC):
    message = make("trajectory_msgs/JointTrajectory", header(stamp), list(names), list(points))
    return topic, START + ms * MS, message


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_splines_are_scipys(order):
    knots = np.array([0, 300, 1000]) * MS
    points = np.random.default_rng(0).normal(size=(3, order, 1))
    times = np.arange(0, 1000, 70) * MS
    expected = BPoly.from_derivatives(knots / 1e9, points[..., 0])
    values, rates = spline(knots, points, times)
    assert values[:, 0] == pytest.approx(expected(times / 1e9))
    assert rates[:, 0] == pytest.approx(expected(times / 1e9, 1))


def test_points_are_joined_from_the_measured_state_and_the_last_holds(read_messages):
    log = read_messages([*states(), sent(0, "ba", point(200, [0, 2]), point(600, [4, 0]))])
    targets = log.columns["target_pos"][[0, 10, 20, 40, 60, 99]]
    assert targets.tolist() == [[1, -1], [1.5, -0.5], [2, 0], [1, 2], [0, 4], [0, 4]]
    assert "target_vel" not in log.columns


def test_velocities_make_it_cubic_and_effort_is_linear(read_messages):
    log = read_messages([*states(), sent(0, "a", point(400, [2], [0], [8]))])
    assert log.columns["target_pos"][10, 0] == pytest.approx(1 + 3 / 16 - 2 / 64)
    assert log.columns["target_vel"][[20, 50], 0] == pytest.approx([1.5 / 0.4, 0])
    assert log.columns["torque"][10, 0] == 2
    assert np.isnan(log.columns["target_pos"][:, 1]).all()


@pytest.mark.parametrize(("clock", "option"), [(START, None), (MS, None), (MS, "log")])
def test_a_stamp_sets_the_start_on_the_states_clock(read_messages, clock, option):
    late = sent(0, "a", point(100, [5]), stamp=clock + 300 * MS)
    log = read_messages([*states(clock=clock), late], clock=option)
    assert log.columns["target_pos"][[0, 20, 40], 0].tolist() == [1, 3, 5]


def test_a_new_one_takes_over_unless_the_controller_would_reject_it(read_messages):
    messages = [
        sent(0, "ab", point(800, [9, 7])),
        sent(100, "ab"),
        sent(200, "ab", point(50, [0, 0]), stamp=START),
        sent(300, "ab", point(50, [0, 0]), point(50, [3, 3])),
        sent(400, "a", point(200, [2])),
    ]
    log = read_messages(states() + messages)
    assert log.columns["target_pos"][[35, 50, 90]].tolist() == [[4.5, 2.5], [1.5, 3], [2, 3]]
    assert sum("as the controller would" in note for note in log.assumptions) == 3


def test_streamed_setpoints_count_from_their_arrival(read_messages):
    stream = [sent(10 * n + 2, "a", point(0, [n]), stamp=START + 10 * n * MS) for n in range(100)]
    assert read_messages(states() + stream).columns["target_pos"][:, 0].tolist() == [*range(100)]


def test_two_controllers_read_the_same_in_pieces(tmp_path, monkeypatch):
    messages = [sent(ms, "a", point(900, [ms])) for ms in range(3, 9000, 700)]
    messages.append(sent(0, "b", point(8000, [7]), topic="/hand"))
    bag = foreign_bag(tmp_path / "bag", states(900) + messages, "SQLITE3")
    options = LogOptions(topics={"joint_command": f"{TOPIC},/hand"})
    whole = read_log(bag, options)
    assert whole.columns["target_pos"][400, 1] == 3
    monkeypatch.setattr(sqlite_file, "BATCH_BYTES", 5000)
    assert len(list(stream_log(bag, options))) > 3
    np.testing.assert_equal(read_log(bag, options).columns, whole.columns)


FIELDS = {
    "jazzy": "reference feedback error output",
    "iron": "reference feedback error output",
    "humble": "reference feedback error output desired actual",
    "early humble": "desired actual error",
    "foxy": "desired actual error",
}


def controller_bag(folder, release, topics, others=(), *, defined=True, output=()):
    """`topics` gives each one's joint, and the parts that hold its setpoint and its state."""
    parts = FIELDS[release].split()
    lines = ["std_msgs/Header header", "string[] joint_names"]
    lines += [f"trajectory_msgs/JointTrajectoryPoint {part}" for part in parts]
    tail = []
    if release != "foxy":
        lines.append("string[] multi_dof_joint_names")
        lines += [f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{p}" for p in parts]
        empty = make(
            "trajectory_msgs/MultiDOFJointTrajectoryPoint", [], [], [], point(0).time_from_start
        )
        tail = [[], *[empty] * len(parts)]
    if release == "jazzy":
        lines.append("float64 speed_scaling_factor")
        tail.append(1.0)
    store = get_typestore(Stores.EMPTY)
    store.register(
        get_typestore(Stores.ROS2_JAZZY).fielddefs | get_types_from_msg("\n".join(lines), STATE)
    )
    messages = [(topic, time, each.__msgtype__, cdr(each)) for topic, time, each in others]
    for topic, (joint, setpoint, state) in topics.items():
        for n in range(100):
            time = START + 10 * n * MS
            given = {
                setpoint: point(0, [n], [2]),
                state: point(0, [-n]),
                "output": point(0, output),
            }
            points = [given.get(part, point(0)) for part in parts]
            message = store.types[STATE](header(time), [joint], *points, *tail)
            messages.append((topic, time, STATE, store.serialize_cdr(message, STATE)))
    with Writer(folder, version=8) as writer:
        links = {}
        for topic, time, kind, data in sorted(messages, key=lambda each: each[1]):
            if topic not in links:
                links[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(links[topic], time, data)
    if not defined:
        with contextlib.closing(sqlite3.connect(next(folder.glob("*.db3")))) as database:
            database.execute("DROP TABLE message_definitions")
    return folder


@pytest.mark.parametrize("release", FIELDS)
def test_a_controllers_state_alone_makes_a_log_even_without_its_definition(tmp_path, release):
    topics = {"/arm/controller_state": ("a", *FIELDS[release].split()[:2])}
    columns = read_log(controller_bag(tmp_path / "bag", release, topics, defined=False)).columns
    assert [columns[key][7, 0] for key in ("joint_pos", "target_pos", "target_vel")] == [-7, 7, 2]


def test_each_controllers_state_counts_and_comes_before_a_trajectory(tmp_path):
    topics = {
        "/arm/controller_state": ("a", "reference", "feedback"),
        "/arm/state": ("a", "desired", "actual"),
        "/hand/state": ("b", "desired", "actual"),
    }
    others = [*states(), sent(0, "ab", point(0, [0, 0]))]
    log = read_log(controller_bag(tmp_path / "bag", "humble", topics, others, output=[0]))
    assert log.columns["joint_pos"][7].tolist() == [1, -1]
    assert log.columns["target_pos"][7].tolist() == [7, 7]
    assert "target_vel" not in log.columns
    assert "joint_command is /arm/controller_state,/hand/state;" in " ".join(log.assumptions)
