import pytest
from support.dummy import dummy_rig

from simreal_deploy import Policy
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.modes import Mode, Refusal
from simreal_deploy.servo.loop import ControlLoop


def test_in_real_time_stand_waits_for_the_lying_pose_and_does_not_stall_the_loop(go2):
    interface = RobotInterface.of(go2)
    interface.simulator = None  # as for any driver whose time does not wait
    loop = ControlLoop(interface, lambda stamp: None)
    loop.sense(0.0)
    loop.requests.adopt(profile_of(Policy.load("go2_walk", go2)))
    with pytest.raises(Refusal, match="still being worked out"):
        loop.requests.stand(0.0)
    for tick in range(1, 100):
        loop.sense(tick * interface.driver.period)
    loop.requests.stand(loop.now)
    assert loop.guard.mode is Mode.STAND


def test_a_battery_alarm_stops_the_robot(monkeypatch, tmp_path):
    interface = dummy_rig(monkeypatch, tmp_path)
    loop = ControlLoop(interface, lambda stamp: None)
    stops = []
    monkeypatch.setattr(loop.guard, "stop", stops.append)
    for now, alarm in enumerate((0.0, 1.0)):
        telemetry = {"battery_percent": 80.0, "battery_alarm": alarm}
        monkeypatch.setattr(interface.driver, "telemetry", telemetry.copy)
        loop.sense(float(now))
    assert [str(fault) for fault in stops] == ["battery: it reports an alarm; change it"]
