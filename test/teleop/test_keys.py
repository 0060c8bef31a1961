"""From a terminal's bytes to requests."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_deploy.teleop.keyboard import Keyboard
from simreal_deploy.teleop.keystrokes import PASTED, PRESENT, Keystrokes


def strokes(*chunks, gap=0.2):
    """The reader looks once more, and finds nothing, just before each next chunk."""
    reader = Keystrokes()
    keys = []
    for place, chunk in enumerate(chunks):
        keys += reader.feed(place * gap, chunk) + reader.feed((place + 0.9) * gap)
    return keys + reader.feed(len(chunks) * gap + 0.1)


def running():
    keyboard = Keyboard()
    keyboard.follow(["walk", "bow", "kick"], "walk", steerable=True)
    return keyboard


def press(keyboard, keys):
    return [request for key in keys if (request := keyboard.press(0.0, key))]


def test_typed_keys_come_through():
    assert strokes(b"1", b"\n", b"www", b"\x1b[0n") == ["1", "\n", "w", PRESENT]


@pytest.mark.parametrize(
    ("chunks", "gap"),
    [
        ([b"1\n"], 0.2),
        ([b"1", b"\n", b"2", b"\n"], 0.005),
        ([b"\x1b[200~1\x1b[201~"], 0.2),
        ([b"\x1b[20", b"0~", b"1", b"\n", b"\x1b[201~"], 0.2),
    ],
)
def test_a_paste_gives_no_keys(chunks, gap):
    assert set(strokes(*chunks, gap=gap)) == {PASTED}


@pytest.mark.parametrize(
    "sequence",
    [b"\x1b[A", b"\x1bOq", b"\x1b[1;2D", b"\x1b[2~", b"\x1b1", b"\x1b[[A", b"\x1b]1;w\x1b\\"],
)
def test_an_escape_sequence_gives_no_keys_however_it_is_cut(sequence):
    for cut in range(len(sequence)):
        assert strokes(sequence[:cut], sequence[cut:], b"r") == ["r"]


@given(st.binary(), st.binary(), st.binary())
def test_space_stops_at_once_wherever_it_is(earlier, before, after):
    reader = Keystrokes()
    reader.feed(0.0, b"\x1b[200~\x1b]" + earlier)
    assert reader.feed(0.0, before + b" " + after)[0] == " "


def test_a_held_key_repeats_slowly_and_does_not_hide_the_key_for_zero():
    keys = strokes(*[b"w"] * 50, b"x", gap=0.02)
    assert keys == ["w"] * 5 + ["x"]


def test_what_sets_the_robot_in_motion_needs_enter_next_and_soon():
    assert press(running(), "1\n2\r\n0r x") == ["stand", "start", "stop", "reset", "estop", "halt"]
    assert press(running(), ["1", "w", "\n", "2", PASTED, "\n"]) == []
    assert press(running(), "zlkhw") == []
    gantry = ["gantry/lower", "gantry/slacken", "gantry/hoist"]
    assert press(running(), "l\nk\nh\nz\n") == [*gantry, "release"]
    keyboard = running()
    keyboard.press(0.0, "1")
    assert (keyboard.prompt(1.0), keyboard.press(4.0, "\n")) == ("press Enter to stand", "")


@pytest.mark.parametrize(
    ("keys", "name"), [("n", "bow"), ("nn", "kick"), ("nnn", "bow"), ("p", "kick")]
)
def test_policies_are_chosen_in_alphabetical_order(keys, name):
    keyboard = running()
    assert (press(keyboard, keys + "\n"), keyboard.choice) == (["switch"], name)


def test_velocity_moves_in_steps_up_to_the_end_of_the_range():
    keyboard = running()
    press(keyboard, "w" * 15 + "sDqq")
    assert keyboard.deflection == (0.9, -0.1, 0.2)


@pytest.mark.parametrize(("active", "steerable"), [("kick", True), ("walk", False)])
def test_a_velocity_ends_with_the_run_that_it_was_for(active, steerable):
    keyboard = running()
    press(keyboard, "ww")
    keyboard.follow(["walk", "kick"], active, steerable=steerable)
    press(keyboard, "a")
    assert keyboard.deflection == (0.0, 0.1 * steerable, 0.0)


@pytest.mark.parametrize("key", ["0", "x"])
def test_a_key_that_slows_the_robot_counts_after_escape_and_amid_others(key):
    assert strokes(b"\x1b", key.encode(), gap=0.5) == [key]
    assert key in strokes(b"w", b"w", key.encode(), b"w", gap=0.01)
