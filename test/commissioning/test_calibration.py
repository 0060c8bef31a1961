import numpy as np
import pytest
from support.dummy import dummy_rig

from simreal_deploy import DriverError, Robot
from simreal_deploy.commissioning.calibration import Calibrator, positive_motion
from simreal_deploy.robot.robot_file import Calibration
from simreal_deploy.robot.robot_text import edited_copy

TRUTH = {"shoulder": Calibration(zero=0.3), "elbow": Calibration(zero=-1.2, direction=-1)}


@pytest.fixture
def interface(monkeypatch, tmp_path):
    """Its old calibration is wrong, and must play no part."""
    return dummy_rig(monkeypatch, tmp_path, calibration={"shoulder": {"zero": 2, "direction": -1}})


def calibrator(interface, pose=(0.0, 0.0), hand=lambda meant: meant):
    told = []

    def ask(text, meant):
        interface.driver.motors.joint_pos = np.array([0.3, -1.2]) + np.array([1, -1]) * hand(meant)

    return Calibrator(interface, np.array(pose), ask, told.append), told


@pytest.mark.parametrize("pose", [(0.0, 0.0), (2.0, -0.7)])
def test_a_pose_and_a_push_give_zero_and_direction(interface, pose):
    assert calibrator(interface, pose)[0].by_pose([0, 1]) == TRUTH
    assert not interface.driver.written


def test_so_do_the_end_stops_even_if_they_are_a_little_wide(interface):
    assert calibrator(interface, hand=lambda meant: 1.03 * meant)[0].by_stops([0, 1]) == TRUTH


def test_stops_that_do_not_fit_the_model_are_refused(interface):
    with pytest.raises(
        DriverError, match=r"travels 2\.00 between its stops, but its range spans 4"
    ):
        calibrator(interface, hand=lambda meant: meant / 2)[0].by_stops([0])


def test_swapped_motors_are_named(interface):
    guide, told = calibrator(interface, hand=lambda meant: meant[::-1])
    with pytest.raises(DriverError, match="shoulder did not move as asked"):
        guide.by_pose([0])
    assert "The motor of elbow moved most" in told[0]


def test_the_positive_direction_is_put_in_words(arm):
    assert positive_motion(arm, np.zeros(2), 1) == (
        "lower and what it carries swing down (they turn anticlockwise, seen from the left)"
    )
    assert "swing backward" in positive_motion(arm, np.array([np.pi / 2, 0]), 1)


@pytest.mark.parametrize(
    "text",
    [
        "format: 1\r\nmodel: model.xml\r\ncalibration:\r\n  elbow: {zero: 9}\r\n\r\n# slow\r\n"
        "servo_rate: 1e2",
        "# slow\n{format: 1, model: model.xml, servo_rate: 100}\n",
    ],
)
def test_the_copy_loads_from_another_folder_with_all_else_unchanged(arm, tmp_path, text):
    arm.path.write_bytes(text.encode())
    target = tmp_path / "else/where.yaml"
    target.parent.mkdir()
    entries = {"calibration": {name: each.model_dump() for name, each in TRUTH.items()}}
    target.write_text(edited_copy(Robot.load(arm.path), target, entries))
    copy = Robot.load(target)
    assert (copy.file.calibration, copy.file.servo_rate) == (TRUTH, 100)
    assert "# slow" in target.read_text()
