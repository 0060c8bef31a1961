import numpy as np
from support import robots

from simreal_deploy.ros.view import readouts
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

MARKUP = '"><img src=x>'


def test_text_from_outside_stays_text(tmp_path):
    robot = robots.write_robot(tmp_path, robots.ARM.replace("elbow", "&quot;&gt;&lt;img src=x&gt;"))
    reports = {
        "guard": Report("guard", ERROR, MARKUP, {}),
        MARKUP: Report(MARKUP, WARN, MARKUP, {}),
        "servo": Report("servo", OK, "", {"rate_hz": MARKUP}),
        "twin": Report("twin", WARN, MARKUP, {f"estimate/{MARKUP}": MARKUP}),
    }
    for text in (
        readouts.about(MARKUP),
        readouts.errors(reports),
        readouts.joints(robot, np.zeros(2), robot.max_torque, None),
        readouts.timing(reports),
        readouts.twin(reports),
    ):
        assert "&lt;img" in text
        assert "<img" not in text


def test_a_joint_at_its_limit_and_a_hot_motor_stand_out(arm):
    motors = Report("motors", OK, "", {"shoulder": "30.0", "elbow": "85.0"})
    text = readouts.joints(arm, np.array([2.5, 4.9]), arm.max_torque, motors)
    for part in ('"">2.5 / 10<', "width:25%", '"">30<', '"bad">4.9 / 5<', '"bad">85<'):
        assert part in text


def test_an_unmeasured_or_unlimited_torque_has_no_bar(arm):
    text = readouts.joints(arm, np.array([np.nan, 3.0]), np.array([10.0, np.inf]), None)
    assert text.count("width:0%") == 2
    assert ">- / 10<" in text
    assert ">3.0<" in text
