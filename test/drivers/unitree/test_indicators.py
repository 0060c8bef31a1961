"""Topics, ids and parameters are those of unitree_sdk2's g1/audio and go2/vui clients."""

import json

import pytest

from simreal_deploy import MotorCommand
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.alerts import Alert, Pulse
from simreal_deploy.drivers.unitree import idl
from simreal_deploy.drivers.unitree.emulated_indicator import EmulatedIndicator
from simreal_deploy.drivers.unitree.indicators import Voice, indicator_of

ON = Pulse(Alert.FAULT, True, "Fault: fall.")
OFF = Pulse(Alert.FAULT, False)


def overhear(bench):
    """The requests that reach the robot for its light and voice."""
    heard = []
    handle = bench.firmware.handle

    def note(packet):
        handle(packet)
        if packet.topic in ("rt/api/voice/request", "rt/api/vui/request"):
            request = packet.sample
            call = request.header.identity.api_id, json.loads(request.parameter)
            heard.append((packet.topic.split("/")[2], *call))

    bench.firmware.handle = note
    return heard


def engaged(bench, **settings):
    driver = bench.driver(**settings)
    driver.engage()
    return driver


@pytest.mark.realtime
def test_a_g1_speaks_and_flashes_and_is_left_dark(bench_of, capfd):
    bench = bench_of("g1")
    heard = overhear(bench)
    driver = engaged(bench)
    driver.indicate(ON)
    bench.until(lambda: len(heard) == 2)
    assert bench.firmware.indicator.light == (255, 0, 0)
    driver.close()
    bench.until(lambda: len(heard) == 3)
    assert heard == [
        ("voice", 1010, {"R": 255, "G": 0, "B": 0}),
        ("voice", 1001, {"index": 0, "text": "Fault: fall.", "speaker_id": 1}),
        ("voice", 1010, {"R": 0, "G": 0, "B": 0}),
    ]
    assert "emulator: the robot says 'Fault: fall.'" in capfd.readouterr().err


@pytest.mark.realtime
@pytest.mark.parametrize(("found", "flash"), [(0, 10), (8, 0)])
def test_a_go2s_lamp_blinks_and_returns_to_its_level(bench_of, found, flash):
    bench = bench_of("go2")
    bench.firmware.indicator.light = (found,)
    heard = overhear(bench)
    driver = engaged(bench)
    bench.until(lambda: heard)
    for _ in range(2):  # states that left after the answer did
        bench.until(lambda: driver.read(bench.state))
    driver.indicate(ON)
    driver.indicate(OFF)
    bench.until(lambda: len(heard) == 3)
    assert heard == [
        ("vui", 1006, {}),
        ("vui", 1005, {"brightness": flash}),
        ("vui", 1005, {"brightness": found}),
    ]


@pytest.mark.realtime
def test_a_robot_without_the_service_or_a_failed_request_costs_nothing(bench_of, monkeypatch):
    monkeypatch.setattr("simreal_deploy.drivers.unitree.emulator.indicator_of", lambda _: None)
    driver = engaged(bench_of("go2"))
    for pulse in (ON, OFF) * 20:  # more than the writer keeps
        driver.indicate(pulse)
    driver.write(MotorCommand.zeros(len(driver.robot.joint_names)))

    def fail(*_):
        raise DriverError("DDS cannot write")

    monkeypatch.setattr(driver._indicator._writer, "write", fail)
    driver.indicate(OFF)


@pytest.mark.realtime
def test_the_robot_file_can_keep_the_robot_quiet(bench_of):
    bench = bench_of("go2")
    heard = overhear(bench)
    driver = engaged(bench, alerts=False)
    driver.indicate(ON)
    for _ in range(5):
        bench.until(lambda: driver.read(bench.state))
    assert not heard


def test_every_g1_has_a_voice_and_no_h1_has():
    names = ("g1", "g1_23dof", "h1", "h1_2")
    assert [indicator_of(name) for name in names] == [Voice, Voice, None, None]


def test_the_emulator_tells_a_rhythm_and_rejects_what_the_robot_would(capfd):
    lamp = EmulatedIndicator()

    def set_level(level, now):
        request = idl.request(1, 1005, json.dumps({"brightness": level}))
        return lamp.answer("vui", request, now).header.status.code

    for level, now in ((10, 0.0), (0, 0.9), (10, 1.2), (0, 1.5)):
        assert set_level(level, now) == 0
    assert set_level(11, 2.0) == 3204
    lamp.tick(3.0)
    assert capfd.readouterr().err == "emulator: the head lamp flashes at level 10: long, short\n"
