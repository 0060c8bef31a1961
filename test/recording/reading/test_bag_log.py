import numpy as np
import pytest
from support.long_recording import KP, START, position, write_long_recording
from support.ros_messages import cdr, foreign_bag, imu, joint_state, labelled, odometry, text, twist

from simreal_deploy import InputError
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.reading import mcap_file
from simreal_deploy.recording.reading.log import LogOptions, read_log, stream_log

MS = 10**6
LEVEL = [1, 0, 0, 0]


def states(count=10, topic="/joint_states", stamp=lambda n: START + 10 * n * MS):
    """Every 10 ms."""
    return [
        (topic, START + (10 * n + 1) * MS, joint_state("ab", [n, -n], [1, 2], stamp=stamp(n)))
        for n in range(count)
    ]


@pytest.fixture
def read(tmp_path):
    def read(messages, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return read_log(foreign_bag(folder, messages), LogOptions(**options))

    return read


def said(log, words):
    return any(words in note for note in log.assumptions)


def test_our_recording_has_each_ticks_own_command(tmp_path):
    log = read_log(write_long_recording(tmp_path, 1.0, 3, namespace="/left"))
    assert (log.origin, log.assumptions) == (START, [])
    assert log.time.tolist() == [n / 500 for n in range(500)]
    columns = log.columns
    assert columns["joint_pos"] == pytest.approx(position(log.time, 3), abs=1e-3)
    assert columns["target_pos"] == pytest.approx(position(np.arange(500) // 10 / 50 + 0.02, 3))
    assert (columns["kp"] == KP).all()
    assert columns["joint_temperature"][19, 0] == 40 + 0.02 / 360
    assert columns["command"][0].tolist() == [0.5, 0, 0]
    assert set(columns["mode"]) == {"run"}
    assert columns["base_pos"][-1, 0] == 0.499


def test_small_pieces_and_split_files_give_the_same_table(tmp_path, monkeypatch):
    whole = read_log(write_long_recording(tmp_path / "whole", 8.0, 2))
    split = write_long_recording(tmp_path / "split", 8.0, 2, file_bytes=200_000)
    monkeypatch.setattr(mcap_file, "BATCH_BYTES", 1)
    sizes = [len(piece) for piece in stream_log(split)]
    assert len(sizes) > 5
    assert max(sizes) < 2000
    np.testing.assert_equal(read_log(split).columns, whole.columns)
    alone = read_log(split / "split_2.mcap")
    assert (alone.columns["kp"] == KP).all()
    assert set(alone.columns["mode"]) == {"run"}


def test_after_a_stall_and_at_a_cut_no_state_gets_another_ticks_command(tmp_path, monkeypatch):
    names = ("/joint_states", "/joint_command/applied")
    writer = BagWriter(tmp_path, [BagChannel(name, "sensor_msgs/msg/JointState") for name in names])
    for channel, ticks in ((0, range(5)), (1, range(5)), (0, range(5, 100)), (1, range(5, 98))):
        for tick in ticks:
            time = tick * 100 * MS
            writer.write(Message(channel, time, time, 0, cdr(joint_state("a", [tick], stamp=time))))
        writer.sync()
    writer.abandon()
    monkeypatch.setattr(mcap_file, "BATCH_BYTES", 1)
    columns = read_log(tmp_path).columns
    assert (
        columns["target_pos"][:, 0].tolist() == columns["joint_pos"][:, 0].tolist() == [*range(98)]
    )


def test_slower_topics_are_held_and_commands_go_by_name(read):
    def at(ms):
        return START + ms * MS

    messages = states()
    for ms in (2, 52):  # each answers the state 2 ms before it
        messages.append(("/arm/commands", at(ms + 1), joint_state("ba", [-ms, ms], stamp=at(ms))))
    for ms in (0, 31):
        messages.append(("/imu", at(ms + 1), imu(None, [ms, 0, 0], [0, 0, 9], stamp=at(ms))))
        sample = odometry([ms, 0, 0], LEVEL, [1, 0, 0], [7, 7, 7], stamp=at(ms))
        messages += [("/odom", at(ms + 1), sample), ("/sim/truth", at(ms + 1), sample)]
    log = read([*messages, ("/cmd_vel", at(15), twist([1, 2, 3], [4, 5, 6]))])
    assert log.columns["target_pos"].tolist() == [[2, -2]] * 5 + [[52, -52]] * 5
    assert log.columns["base_ang_vel"][:, 0].tolist() == [0] * 4 + [31] * 6
    assert log.columns["base_quat"][0].tolist() == LEVEL
    np.testing.assert_equal(log.columns["command"][1:3], [[np.nan] * 3, [1, 2, 6]])
    assert said(log, "joint_command is /arm/commands")
    assert said(log, "/imu is held from each message to the next, by header stamp")


def test_an_array_of_commands_needs_its_joints(read):
    messages = [*states(), ("/velocity_controller/commands", START + 22 * MS, labelled({}, [5, 6]))]
    with pytest.raises(InputError, match="list their 2 joints with --joint-order"):
        read(messages)
    log = read(messages, joint_order=["b", "a"])
    assert (log.columns["target_vel"][0].tolist(), log.columns["joint_pos"][0, 0]) == ([6, 5], 2)
    assert said(log, "commands each joint's velocity")
    assert said(log, "the first 2 samples are left out")
    assert "torque" in read(messages, joint_order=["b", "a"], command_kind="effort").columns


def test_candidates_are_listed_and_the_user_chooses(read):
    messages = states(topic="/left") + states(4, "/right") + [("/words", 1, text(""))]
    with pytest.raises(InputError, match="could be any of /left, /right; choose with --topic"):
        read(messages)
    assert len(read(messages, topics={"joint_states": "right"})) == 4
    for topics, problem in (
        ({"joint_states": "/rihgt"}, "did you mean '/right'"),
        ({"joint_states": "/words"}, "is a std_msgs/msg/String; name a sensor_msgs/msg/JointState"),
        ({"states": "/left"}, "unknown role 'states'"),
    ):
        with pytest.raises(InputError, match=problem):
            read(messages, topics=topics)


def test_what_only_a_simulator_knows_is_refused(read):
    truth = ("/sim/ground_truth", START, odometry([0] * 3, LEVEL, [0] * 3, [0] * 3))
    assert "base_pos" not in read([*states(), truth]).columns
    with pytest.raises(InputError, match="only a simulator knows"):
        read([*states(), truth], topics={"odom": "/sim/ground_truth"})


def test_stamps_that_cannot_be_trusted_give_way_to_arrival(read):
    unstamped = read(states(stamp=lambda _: 0))
    assert (unstamped.time[1], unstamped.origin) == (0.01, START + MS)
    assert said(unstamped, "no stamps that rise")
    command = ("/joint_command", START + 32 * MS, joint_state("ab", [1, 1], stamp=5 * MS))
    other_clock = read([*states(), command])
    assert other_clock.columns["joint_pos"][0, 0] == 3
    assert said(other_clock, "by time of arrival, having no stamps on the states' clock")
    reset = states(200, stamp=lambda n: n % 100 * 10 * MS)
    with pytest.raises(InputError, match=r"goes back by 1\.0 s; use --clock log"):
        read(reset)
    assert len(read(reset, clock="log")) == 200


def test_a_gap_starts_a_segment_and_a_repeat_is_left_out(read):
    messages = states(40)
    log = read(messages[:3] + messages[2:10] + messages[37:])
    assert log.columns["segment"].tolist() == [0] * 10 + [1] * 3
    assert said(log, "no later than the one before")


def test_two_publishers_share_the_joint_states(read):
    messages = states(100)
    for n in range(50):
        time = START + 20 * n * MS
        messages.append(("/joint_states", time, joint_state(["jaw"], [n], stamp=time)))
    log = read(messages)
    assert log.joint_names == ["a", "b", "jaw"]
    assert log.columns["joint_pos"].tolist() == [[n, -n, n // 2] for n in range(100)]
    np.testing.assert_equal(log.columns["joint_vel"][0], [1, 2, np.nan])


def test_interfaces_that_ros2_control_fills_with_nan_are_left_out(read):
    message = [
        joint_state("ab", [n, np.nan], [0, 0], [np.nan] * 2, stamp=n * MS) for n in (1, 2, 3)
    ]
    log = read([("/joint_states", START + n * MS, each) for n, each in enumerate(message)])
    assert (log.joint_names, len(log)) == (["a"], 3)
    assert "joint_torque" not in log.columns
    with pytest.raises(InputError, match="target_pos: is missing among joint_pos"):
        log.require("joint_pos", "target_pos")


def test_a_bag_without_states_lists_its_topics(read):
    with pytest.raises(InputError, match=r"has no joint states.*/words \(String\)"):
        read([("/words", 1, text(""))])
    with pytest.raises(InputError, match="has no joint positions"):
        read([("/joint_states", 1, joint_state("ab"))])
    halves = [joint_state("ab", row, stamp=n) for n, row in enumerate([[1, np.nan], [np.nan, 1]])]
    with pytest.raises(InputError, match="has no joint positions"):
        read([("/joint_states", n, each) for n, each in enumerate(halves)])
