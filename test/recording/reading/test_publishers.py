import numpy as np
import pytest
from support.ros_messages import joint_state, odometry, twist

from simreal_deploy import InputError

MS = 10**6


def node(every, values, names="ab", first=1000, topic="/joint_states"):
    """For 2 s. `values` is a function of the seconds since the start."""
    return [
        (topic, ms * MS, joint_state(names, values(ms / 1000 - 1), stamp=ms * MS))
        for ms in range(first, 3000, every)
    ]


def arm(time):
    return [1 + time / 5, -1 - time / 5]


def mentions(log):
    return [note for note in log.assumptions if "publisher" in note]


@pytest.mark.parametrize(
    ("every", "leftover"),
    [
        (10, node(100, lambda _: [0, 0], first=1003)),
        (10, node(100, lambda _: [0.9, -0.9], first=1003)),
        (10, node(10, lambda _: [0, 0], first=1003)),
        (40, node(10, lambda _: [0, 0], first=1003)),
        (10, node(100, lambda time: [time, time], first=1003)),
        (40, node(10, lambda _: [0, 0], "ba", first=1003)),
    ],
    ids=["zeros", "constant", "as fast", "faster", "moving", "other order"],
)
def test_only_the_drivers_states_are_kept(read_messages, every, leftover):
    log = read_messages(node(every, arm) + leftover)
    assert log.columns["joint_pos"] == pytest.approx(np.array(arm(np.arange(0, 2, every / 1000))).T)
    assert len(mentions(log)) == 1


def test_a_joint_that_only_the_other_has_stays(read_messages):
    log = read_messages(node(10, arm) + node(100, lambda _: [0, 0, 3], "abc"))
    assert len(log) == 200
    assert log.columns["joint_pos"][100].tolist() == [1.2, -1.2, 3]


def test_a_stray_message_costs_no_rows(read_messages):
    log = read_messages(node(2000, lambda _: [3, 4], "cd", first=999) + node(10, arm))
    assert len(log) == 200


def test_a_command_for_a_joint_without_a_state_is_remarked(read_messages):
    log = read_messages(node(10, arm) + node(10, arm, "aB", topic="/cmd"))
    assert "/cmd: left out, as they have no state: B" in log.assumptions


def test_two_that_cannot_be_told_apart_are_refused_or_remarked(read_messages):
    with pytest.raises(InputError, match=r"joint_states: two publishers .* stop one"):
        read_messages(node(10, arm) + node(10, lambda time: [time, time], first=1005))
    log = read_messages(node(10, arm) + node(100, lambda time: arm(time + 0.4), first=1003))
    assert (len(log), len(mentions(log))) == (220, 1)


@pytest.mark.parametrize(
    "values",
    [
        lambda time: [0, 0] if round(time * 100) in (5, 12, 40, 43, 90, 151, 170) else arm(time),
        lambda time: [1 + 0.1 * (round(time * 100) % 2), 1],
        lambda time: [round(time * 100) // 10 % 2, 0],
        lambda time: np.random.default_rng(round(time * 100)).normal(0, 0.05, 2),
    ],
    ids=["glitches", "chatter", "steps", "noise"],
)
def test_a_robots_own_faults_stay(read_messages, values):
    log = read_messages(node(10, values))
    assert (len(log), mentions(log)) == (200, [])


def test_commands_of_both_stay_and_odometry_of_one(read_messages):
    messages = node(10, arm) + node(10, arm, topic="/cmd")
    messages += node(100, lambda _: [0, 0], first=1002, topic="/cmd")
    for ms in range(1000, 3000, 10):
        speed, child = (0, "wheels") if ms % 50 == 20 else (1, "base")
        sample = odometry([0] * 3, [1, 0, 0, 0], [speed, 0, 0], [0] * 3, stamp=ms * MS, child=child)
        messages += [
            ("/odom", ms * MS, sample),
            ("/cmd_vel", ms * MS, twist([speed, 0, 0], [0] * 3)),
        ]
    log = read_messages(messages)
    assert len(mentions(log)) == 3
    assert log.columns["target_pos"][10].tolist() == [0, 0]
    assert (log.columns["base_lin_vel"][:, 0] == 1).all()
