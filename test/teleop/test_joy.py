import math

import pytest

from simreal_deploy import InputError
from simreal_deploy.teleop.joy import Joy
from simreal_deploy.teleop.layouts import check_choice
from simreal_deploy.teleop.velocity import STILL

# The choice, the axes at rest, the count of buttons, and the places of L1, X, Y and right x.
PADS = [
    ("auto", [0, 0, 0, 0, 0, 0], 21, 9, 2, 3, 2),
    ("game_controller", [0, 0, 0, 0, 0, 0], 15, 9, 2, 3, 2),
    ("auto", [0, 0, 1, 0, 0, 1, 0, 0], 11, 4, 2, 3, 3),
    ("auto", [0, 0, 1, 0, 0, 1, 0, 0], 13, 4, 3, 2, 3),
    ("xbox_bluetooth", [0, 0, 0, 0, 1, 1, 0, 0], 16, 6, 3, 4, 2),
]


def down(count, *places):
    return [int(place in places) for place in range(count)]


@pytest.mark.parametrize(("choice", "rest", "count", "l1", "x", "y", "right_x"), PADS)
def test_each_layout_has_the_same_controls(choice, rest, count, l1, x, y, right_x):
    told = []
    joy = Joy(choice, told.append)
    presses = [(), (l1, y), (l1, x), (l1, 0), (1,), ()]
    asked = [joy.take(0, rest, down(count, *places)) for places in presses]
    assert asked == ["", "stand", "start", "stop", "estop", ""]
    assert joy.deflection == STILL
    axes = [-1, 1, *rest[2:]]
    axes[right_x] = 1
    joy.take(0, axes, down(count))
    assert joy.deflection == (1, -1, 1)
    assert [line.startswith("assumed: ") for line in told] == [choice == "auto"]


def test_the_cross_is_two_axes_on_joy_node_and_four_buttons_on_game_controller_node():
    joy = Joy("auto", print)
    wanted = ["", "pressed/r1+left", "pressed/r1+right", "pressed/r1+down"]
    hats = [(0, 0), (1, 0), (-1, 0), (0, -1)]
    assert [joy.take(0, [0] * 6 + [*hat], down(11, 5 * any(hat) or -1)) for hat in hats] == wanted
    presses = [(), (10, 13), (10, 14), (10, 12)]
    assert [joy.take(0, [0] * 6, down(21, *places)) for places in presses] == wanted


@pytest.mark.parametrize(
    ("pad", "r1", "l2", "r2"),
    [(PADS[0], 10, 4, 5), (PADS[2], 5, 2, 5), (PADS[3], 5, 2, 5), (PADS[4], 7, 5, 4)],
)
def test_each_layout_has_the_shifts_of_the_policies(pad, r1, l2, r2):
    choice, rest, count, *_ = pad
    joy = Joy(choice, print)
    asked = []
    for trigger, places in ((None, (r1, 0)), (l2, (0,)), (r2, (0,))):
        joy.take(0, rest, down(count))
        axes = [-1 if axis == trigger else value for axis, value in enumerate(rest)]
        asked.append(joy.take(0, axes, down(count, *places)))
    assert asked == ["pressed/r1+a", "pressed/l2+a", "pressed/r2+a"]


@pytest.mark.parametrize(("choice", "axes", "count"), [("auto", 6, 17), ("xbox", 4, 11)])
def test_an_unknown_layout_can_only_stop(choice, axes, count):
    told = []
    joy = Joy(choice, told.append)
    joy.take(0, [0] * axes, down(count))
    asked = {joy.take(0, [1] * axes, down(count, a, b)) for a in range(count) for b in range(count)}
    assert (asked, joy.deflection, joy.state) == ({"", "estop"}, STILL, "unknown layout")
    assert len(told) == 1
    assert f"{axes} axes and {count} buttons" in told[0]
    assert joy.take(0, [], []) == ""


def test_the_stop_button_needs_no_valid_axes():
    assert Joy("auto", print).take(0, [math.nan] * 8, down(11, 1, 3, 4)) == "estop"


def test_a_pad_that_comes_back_is_a_new_one():
    joy = Joy("auto", print)
    forward = [0, 1, 0, 0, 0, 0]
    assert not joy.goes_missing(9.0)
    joy.take(10.0, [0] * 6, down(21))
    joy.take(10.1, forward, down(21))
    assert [joy.goes_missing(now) for now in (10.5, 10.7, 10.8)] == [False, True, False]
    assert (joy.deflection, joy.state) == (STILL, "lost")
    assert joy.take(11.0, forward, down(21, 9, 3)) == ""
    assert (joy.deflection, joy.state) == (STILL, "centre the sticks")


def test_a_misspelt_layout_is_refused():
    with pytest.raises(InputError, match=r"gamepad: unknown layout 'xbx' \(did you mean 'xbox'"):
        check_choice("xbx")
