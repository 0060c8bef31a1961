import pytest
from support import robots
from support.dummy import dummy_rig
from support.guards import PERIOD, Bench, profile

from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.safety.modes import Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.heat_report import HeatReport
from simreal_deploy.servo.messages import ERROR, OK, WARN
from simreal_deploy.servo.servo import Servo


class Watched(Bench):
    def __init__(self, robot, **settings):
        super().__init__(robot, **settings)
        self.notes = []
        self.heat = HeatReport(self.guard, self.notes.append)

    def warm(self, seconds, slope=0.0):
        """The report after the first joint has warmed at so many K/s."""
        for tick in range(1, round(seconds / PERIOD) + 1):
            self.state.joint_temperature[0] += slope * PERIOD
            self.tick()
            report = self.heat.report(self.now) if tick % 100 == 0 else None
        return report


def test_a_robot_without_temperatures_has_no_report(arm):
    assert Watched(arm).warm(2) is None


def test_the_report_goes_from_calm_over_a_warning_to_the_wait(walker):
    bench = Watched(walker, twist_range=[(-1, 1)] * 3)
    bench.state.joint_temperature[:2] = 40.0
    report = bench.enter("run").warm(14, 0.5)
    assert (report.level, report.values["joint"]) == (OK, "left")
    assert float(report.values["time_to_limit"]) == pytest.approx(66, abs=4)
    assert report.values["time_to_limit/right"] == "inf"
    assert "temperature/tail" not in report.values
    report = bench.warm(22, 0.5)
    assert report.level == WARN
    assert report.text == "left will reach its limit of 80 C within 50 s; ease its load"
    assert bench.warm(36, 0.5)[1:3] == (ERROR, "winding down for the heat of left")
    assert bench.warm(15)[1:3] == (ERROR, "left is at 76 C; let it cool to 70")
    assert [note.split()[1] for note in bench.notes] == ["will", "down"]


def test_a_sensor_that_falls_silent_is_a_warning(arm):
    bench = Watched(arm)
    bench.state.joint_temperature = 40.0
    assert bench.warm(2).level == OK
    bench.state.joint_temperature[1] = 0.0
    assert bench.warm(11)[1:3] == (WARN, "no believable temperature from elbow; check the sensor")


@pytest.mark.slow
@pytest.mark.parametrize("node_dies", [False, True])
def test_the_servo_tells_the_pace_and_a_timed_run_waits_for_the_lowering(
    monkeypatch, tmp_path, node_dies
):
    motor = {"copper_loss": 100, "heat_capacity": 100, "cooling_time": 800, "sensor": False}
    settings = {"heat": {"joints": {"left": motor}}, "guard": {"frozen_timeout": 99}}
    interface = dummy_rig(monkeypatch, tmp_path, robots.WALKER, servo_rate=100, **settings)
    interface.driver.motors.joint_torque = 1.7
    ours, theirs = Link.ends()
    link = Link(ours)
    setup = messages.Setup(interface.config, autostart=True, duration=99.0)
    servo = Servo(setup, interface, Link(theirs), Ending())
    heard = []
    lowered = 0
    policy = profile(interface.robot, twist_range=[(-1, 1)] * 3)
    link.send(messages.PolicyProfile(policy.model_dump_json()))
    answer = policy.stand_command(interface.robot.joint_names).data.tobytes()
    for tick in range(2000):
        servo.pacer.now = tick / 100
        servo.tick()
        lowered += servo.guard.lowering
        while not (node_dies and lowered) and (message := link.receive()) is not None:
            heard.append(message)
            link.send(messages.Heartbeat())
            if isinstance(message, messages.PolicyRequest):
                link.send(messages.PolicyCommand(message.stamp, answer))
    paces = [message.pace for message in heard if isinstance(message, messages.PolicyRequest)]
    assert (paces[0], paces[-1], servo.guard.mode) == (1, 0, Mode.FAULT)
    assert lowered == pytest.approx(300, abs=2)  # it needs no policy, and so no robot_node
    if not node_dies:
        status = [message for message in heard if isinstance(message, messages.ServoStatus)][-1]
        assert "heat" in [report.name for report in status.reports]


def test_the_log_is_told_once_of_a_silent_sensor(arm):
    bench = Watched(arm)
    bench.state.joint_temperature = 40.0
    bench.warm(2)
    bench.state.joint_temperature[1] = 0.0
    bench.warm(13)
    assert bench.notes == ["no believable temperature from elbow; check the sensor"]


def test_the_log_is_told_when_a_held_arm_gives_way_after_another_fault(arm):
    bench = Watched(arm)
    bench.state.joint_temperature = 66.0
    bench.enter("run").enter("fault").warm(10, 1.0)
    assert bench.notes[-1] == "winding down for the heat of shoulder"


def test_a_wait_for_a_motor_whose_sensor_is_lost_says_so(arm):
    bench = Watched(arm)
    bench.state.joint_temperature = 80.0
    bench.warm(4)
    bench.state.joint_temperature[0] = 0.0
    assert "shoulder was at 80 C, and has no reading since" in bench.warm(11).text
