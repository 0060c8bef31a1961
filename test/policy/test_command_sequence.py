import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bundles import write_bundle

from simreal_deploy import InputError, Policy
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.steering import Steering

TWIST = {"kind": "twist", "ranges": {"vx": [-0.5, 1.0]}}
HEADER = "time,vx,vy,wz\n"


@pytest.fixture
def policy_with(tmp_path, arm):
    return lambda command=TWIST, **rest: Policy.load(
        write_bundle(tmp_path / "b", arm, command=command, **rest), arm
    )


@pytest.fixture
def load(tmp_path, policy_with):
    def load(text, *command, **rest):
        (tmp_path / "c.csv").write_text(text)
        return CommandSequence.load(tmp_path / "c.csv", policy_with(*command, **rest))

    return load


def test_a_row_holds_from_the_first_tick_at_or_after_its_time(load):
    sequence = load(HEADER + "0,0.1,0,0\n0.03,0.2,0,0\n0.1,0,0,0\n")
    assert [sequence.at(tick)[0] for tick in range(7)] == [0.1, 0.1, 0.2, 0.2, 0.2, 0, 0]
    assert not sequence.notes


def test_columns_go_by_name_in_a_spreadsheets_file(load):
    assert load("wz;time;vy;vx\n0,3;0;0,2;0,1\n0;1;0;0\n").at(0).tolist() == [0.1, 0.2, 0.3]


def test_what_is_changed_is_said(load):
    sequence = load(HEADER + "0,3,0,0\n0.011,0.1,0,0\n0.012,0.2,0,0\n1,0.5,0,0\n")
    assert [sequence.at(tick)[0] for tick in (0, 1, 49, 50, 10**9)] == [1.0, 0.2, 0.2, 0, 0]
    cut, skipped, end = sequence.notes
    assert "1 of its rows are cut" in cut
    assert "1 of its rows fall between" in skipped
    assert "from 1 s the velocity is zero" in end


def test_a_height_and_a_goal_stay_after_the_end(load):
    tall = load("time,vx,vy,wz,h\n0,1,0,0,0.2\n1,1,0,0,0.3\n", {**TWIST, "extra": ["h"]})
    assert tall.at(99).tolist() == [0, 0, 0, 0.3]
    goals = "time,x,y,z,qw,qx,qy,qz\n0,0,0,0,1,0,0,0\n1,0.3,0,0,{},0,0,0\n"
    assert load(goals.format(2), {"kind": "pose"}).at(99).tolist() == [0.3, 0, 0, 1, 0, 0, 0]
    with pytest.raises(InputError, match=r"c\.csv: at 1 s: has no rotation"):
        load(goals.format(0), {"kind": "pose"})


@pytest.mark.parametrize("rate", [50, 30, 700])
def test_a_written_sequence_reads_back_tick_for_tick(load, policy_with, rate):
    rows = np.random.default_rng(0).choice([-0.5, 1 / 3], (400, 3))
    again = load(CommandSequence.of(policy_with(rate=rate), rows).text(), rate=rate)
    assert_array_equal([again.at(tick) for tick in range(401)], [*rows, [0, 0, 0]])
    assert not again.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,0,0\n1,0,0,0\n", "begin the file with the line time,vx,vy,wz"),
        ("time,vx,vy,wy\n0,1,0,0\n1,0,0,0\n", "unknown column 'wy'"),
        ("time,vx,vx,wz\n0,1,0,0\n1,0,0,0\n", "vx twice"),
        ("time,vx\n0,1\n1,0\n", "lacks vy, wz"),
        (HEADER + "0,1,0,0\n", "has one row"),
        (HEADER + "2,1,0,0\n3,0,0,0\n", "time: begins at 2"),
        (HEADER + "0,1,0,0\n2,0,0,0\n1,0,0,0\n", "time: 1 follows 2"),
        (HEADER + "0,1,0,0\n1e9,0,0,0\n", "more than a day"),
        (HEADER + "0,1,0,0\n1,nan,0,0\n", "line 3, column 2"),
    ],
)
def test_a_wrong_file_is_refused(load, text, message):
    with pytest.raises(InputError, match=rf"c\.csv: .*{message}"):
        load(text)


def test_a_policy_without_a_command_is_refused(load):
    with pytest.raises(InputError, match="takes no command"):
        load("time\n0\n1\n", {"kind": "none"})


def test_an_operator_keeps_control_until_it_begins_anew(policy_with):
    steering = Steering(policy_with(), first_run=0.5)
    row = np.array([1.0, 0.0, 0.4])
    steering.follow(row, anew=True)
    assert_allclose(steering.command(0.0), [0.5, 0, 0.2])
    steering.set_twist(1.0, -0.2, 0, 0)
    for now, wanted in ((1.1, -0.1), (9.0, 0.0)):
        steering.follow(row)
        assert_allclose(steering.command(now), [wanted, 0, 0])
    steering.follow(row, anew=True)
    assert_allclose(steering.command(10.0), [0.5, 0, 0.2])


@pytest.mark.parametrize("end", ["0.08,0.1,0,0", "0.08,0,0,0\n5,0,0,0"])
def test_it_plays_as_written_but_for_its_last_stop(load, policy_with, end):
    sequence = load(f"time,vx,vy,wz\n0,0.3,0,0\n0.02,0,0,0\n0.04,0.1,0,0\n{end}\n", rate=50)
    steering = Steering(policy_with(rate=50))
    played = []
    for tick in range(8):
        sequence.play(steering, tick)
        played.append(steering.step(0.0)[0])
    assert_allclose(played, [0.3, 0, 0.1, 0.1, 0.06, 0.02, 0, 0])


@pytest.mark.parametrize(
    "interrupt", [lambda it: it.attend(present=False), lambda it: it.set_twist(0.0, 0, 0, 0)]
)
def test_an_interruption_is_ramped(load, policy_with, interrupt):
    sequence = load("time,vx,vy,wz\n0,0.3,0,0\n5,0,0,0\n", rate=50)
    steering = Steering(policy_with(rate=50))
    sequence.play(steering, 0)
    steering.attend(present=True)
    assert steering.step(0.0)[0] == 0.3
    sequence.play(steering, 1)
    interrupt(steering)
    assert steering.step(0.0)[0] == pytest.approx(0.26)
