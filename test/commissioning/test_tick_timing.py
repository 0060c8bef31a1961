import pytest
from support.bundles import write_bundle
from support.dummy import dummy_rig

from simreal_deploy import Policy
from simreal_deploy.commissioning import tick_timing
from simreal_deploy.commissioning.tick_timing import TickTimes, policy_finding, servo_finding


@pytest.mark.parametrize(
    ("times", "level", "words"),
    [
        (TickTimes(2e-4, 3e-4, 3e-4), "ok", "can hold 500 Hz, and up to 1600 Hz"),
        (TickTimes(2e-4, 3e-4, 1.6e-3), "ok", "up to 620 Hz"),
        (TickTimes(2e-4, 3e-4, 3e-4, missed=0.05), "warning", "5% of deadlines"),
        (TickTimes(1e-3, 1.2e-3, 1.2e-3), "warning", "servo_rate to 410 or less"),
        (TickTimes(2e-4, 3e-4, 3e-3), "warning", "servo_rate to 330 or less"),
        (
            TickTimes(2.1e-3, 2.6e-3, 2.6e-3),
            "failure",
            "cannot hold 500 Hz, so set servo_rate to 190",
        ),
    ],
)
def test_the_servos_verdict_names_a_rate(times, level, words):
    finding = servo_finding(times, 0.002)
    assert finding.level == level
    assert words in finding.text


@pytest.mark.parametrize(
    ("seconds", "level"), [(0.001, "ok"), (0.012, "warning"), (0.02, "failure")]
)
def test_a_policy_may_take_half_its_period(seconds, level):
    times = TickTimes(seconds, seconds, seconds)
    assert policy_finding(times, 0.02).level == level
    assert policy_finding(times, 0.02, stalled=True).level == "failure"


def test_timing_writes_nothing_to_the_robot(monkeypatch, tmp_path):
    monkeypatch.setattr(tick_timing, "TRIAL_TIME", 0.05)
    interface = dummy_rig(monkeypatch, tmp_path / "arm")
    policy = Policy.load(write_bundle(tmp_path / "b", interface.robot), interface.robot)
    assert [each.kind for each in tick_timing.time_ticks(interface, policy)] == ["timing", "policy"]
    assert not interface.driver.written
