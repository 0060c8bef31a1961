import math

import pytest

from simreal_deploy.drivers.driver import Remote
from simreal_deploy.teleop.pad import CHORDS, Pad
from simreal_deploy.teleop.velocity import STILL, ZEROS, Turn, velocity

CENTRE = (0.0, 0.0, 0.0, 0.0)


def requests(*readings):
    """The readings are half a second apart."""
    pad = Pad()
    remotes = [Remote(CENTRE, frozenset(each.split())) for each in readings]
    return [pad.read(0.5 * tick, remote).request for tick, remote in enumerate(remotes)]


def deflections(*readings):
    pad = Pad()
    return [pad.read(0.0, Remote(sticks, frozenset())).deflection for sticks in readings]


@pytest.mark.parametrize(("button", "wanted"), CHORDS.items())
def test_a_chord_asks_once_however_often_it_is_repeated(button, wanted):
    chord = f"l1 {button}"
    assert requests("", "l1", chord, chord, "l1", chord) == ["", "", wanted, "", "", wanted]


@pytest.mark.parametrize(
    "readings",
    [
        ("", "y"),
        ("", "y", "l1 y"),
        ("l1 y", "l1 y"),
        ("l1", "l1 y"),
        ("y", "l1 y"),
        ("", "l1 x y"),
        ("", "l1 down left"),
        ("", "l1 right", "l1", "l1 left"),
        ("r1 up",) * 4,
        ("", "r1 up right", "r1 up", "r1 up", "r1 up"),
        ("", "r1 r2 up", "r1 r2 up", "r1 r2 up"),
        ("l1 r1 up",) * 6,
        ("", *["l1 r1 up"] * 4, "l1 r1", *["l1 r1 up"] * 4),
    ],
)
def test_half_a_chord_one_held_from_the_start_or_a_palm_asks_for_nothing(readings):
    assert not any(requests(*readings))


def test_a_policys_chord_is_pressed_and_a_second_later_held_unless_it_is_let_go():
    wanted = ["", "pressed/r1+up", "", "held/r1+up", "", ""]
    assert requests("r2", *["r1 up"] * 5) == wanted
    assert requests("", "r1 up", "r1 up", "r1", "r1") == ["", "pressed/r1+up", "", "", ""]
    assert requests("", "r1 up", "r1 up b", "r1 up", "r1 up")[2:] == ["estop", "", ""]


def test_release_is_held_for_two_seconds_and_a_held_stop_never_becomes_it():
    assert requests("", *["l1 r1 up"] * 6) == [""] * 5 + ["release", ""]
    assert requests("", *["l1 a"] * 9) == ["", "stop"] + [""] * 8


def test_stop_wins_over_other_chords():
    assert requests("", "l1 a x y") == ["", "stop"]


def test_the_stop_button_works_from_the_first_reading_whatever_else_is_held():
    assert requests("b", "b", "b l1 y", "l1 y") == ["estop", "estop", "estop", ""]
    assert Pad().read(0.0, Remote((math.nan,) * 4, frozenset("b"))) == ("estop", STILL)


def test_forward_left_and_anticlockwise_are_positive_past_the_dead_zone():
    _, small, pushed = deflections(CENTRE, (0.09, -0.09, 0.1, 1.0), (-0.55, 1.0, 7.0, 0.0))
    assert small == STILL
    assert pushed == pytest.approx((1.0, 0.5, -1.0))


@pytest.mark.parametrize("first", [(0.0, 1.0, 0.0, 0.0), (0.0, math.inf, 0.0, 0.0)])
def test_sticks_count_only_once_they_have_been_centred(first):
    forward = (0.0, 1.0, 0.0, 0.0)
    assert deflections(first, forward, CENTRE, forward) == [STILL] * 3 + [(1.0, 0.0, 0.0)]


def test_each_end_of_a_stick_is_that_end_of_the_range():
    ranges = [(-0.5, 2.0), (0.0, 0.0), (-1.0, 1.0)]
    assert velocity((0.5, 1.0, -1.0), ranges) == (1.0, 0.0, -1.0)
    assert velocity((-0.5, 0.0, 0.0), ranges) == (-0.25, 0.0, 0.0)
    assert velocity((1.0, 1.0, 1.0), None) == STILL


def test_a_source_at_rest_says_zero_and_then_nothing():
    turn = Turn()
    go = (1.0, 0.0, 0.0)
    said = [turn.next(each) for each in (STILL, go, *[STILL] * (ZEROS + 1))]
    assert said == [None, go, *[STILL] * ZEROS, None]
    turn.halt()
    assert turn.next(STILL) == STILL
