import numpy as np
import pytest

from simreal_deploy.drivers.unitree.bus import COMMAND, STATE
from simreal_deploy.drivers.unitree.codec import LAW
from simreal_deploy.drivers.unitree.emulator import DdsSample
from simreal_deploy.drivers.unitree.variants import VARIANTS


def vector(wire, variant, name):
    file = wire("go_lowcmd" if VARIANTS[variant].go else "hg_lowcmd")
    return next(each for each in file["vectors"] if each["name"] == name)


def released(bench_of, variant):
    bench = bench_of(variant, ticking=False)
    bench.firmware.controller.name = ""
    return bench


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("variant", "name", "joint", "slot"),
    [
        ("go2", "go2_stand", "FL_thigh_joint", 4),
        ("go2", "go2_damping", "RL_calf_joint", 11),
        ("h1", "h1_modes", "left_hip_yaw_joint", 7),
        ("g1", "g1_29dof_pd", "waist_pitch_joint", 14),
    ],
)
def test_the_vendors_command_reaches_its_joint_and_stays(
    wire, bench_of, variant, name, joint, slot
):
    bench = released(bench_of, variant)
    sent = vector(wire, variant, name)
    bench.firmware.handle(DdsSample(COMMAND, bytes.fromhex(sent["cdr_hex"])))
    bench.machine.now += 60
    bench.firmware.tick()
    in_force = bench.machine.command.data[:, bench.robot.index(joint)]
    assert in_force.tolist() == [sent["fields"]["motor_cmd"][slot][member] for member in LAW]


@pytest.mark.realtime
@pytest.mark.parametrize("flaw", ["crc", "mode_machine", "mode_pr", "off", "nan", "controller"])
def test_a_flawed_command_moves_nothing(wire, bench_of, flaw):
    bench = released(bench_of, "g1")
    own = VARIANTS["g1"].command
    message = own.decode(bytes.fromhex(vector(wire, "g1", "g1_29dof_pd")["cdr_hex"]))
    if flaw.startswith("mode"):
        message[flaw] += np.uint8(1)
    message["motor_cmd"]["mode"] *= flaw != "off"
    message["motor_cmd"]["q"][3] = np.nan if flaw == "nan" else 0.0
    bench.firmware.controller.name = "ai" if flaw == "controller" else ""
    packet = own.encode(message)
    bench.firmware.handle(DdsSample(COMMAND, packet[:-4] + bytes(4) if flaw == "crc" else packet))
    assert not bench.machine.command.data.any()


@pytest.mark.realtime
def test_a_muted_motor_hears_nothing(wire, bench_of):
    bench = released(bench_of, "go2")
    bench.suffer(mute="FR_hip_joint")
    bench.firmware.handle(
        DdsSample(COMMAND, bytes.fromhex(vector(wire, "go2", "go2_stand")["cdr_hex"]))
    )
    assert np.flatnonzero(bench.machine.command.kp == 0) == [bench.robot.index("FR_hip_joint")]


@pytest.mark.realtime
def test_emulators_are_on_loopback_and_hear_only_their_own(bench_of):
    ticking = bench_of("go2")
    still = bench_of("go2", ticking=False)
    assert ticking.settings["interface"] == "lo"
    assert 0 != ticking.settings["domain"] != still.settings["domain"]
    deaf = still.bus().reader(STATE)
    hearing = ticking.bus().reader(STATE)
    for _ in range(20):
        packet = ticking.until(hearing.take)[0].packet
        assert VARIANTS["go2"].state.encode(VARIANTS["go2"].state.decode(packet)) == packet
    assert not deaf.take()


@pytest.mark.realtime
def test_the_emulator_ignores_where_the_real_robot_is(bench_of, monkeypatch):
    monkeypatch.setenv("SIMREAL_UNITREE_INTERFACE", "absent1")
    real = {"variant": "go2", "interface": "absent0", "domain": 0}
    bench = bench_of("go2", drivers={"unitree": real})
    assert bench.settings["domain"] != 0
    assert bench.driver().telemetry()["battery_percent"] == 90


def states(bench, count):
    """Those that the firmware sends in so many ticks."""
    sent = []
    bench.firmware.transmit = sent.append
    for _ in range(count):
        bench.machine.now += bench.machine.period
        bench.firmware.tick()
    codec = VARIANTS[bench.settings["variant"]].state
    return np.array([codec.decode(each.sample) for each in sent if each.topic == STATE])


@pytest.mark.realtime
def test_a_healthy_go2_reports_what_a_real_one_does(bench_of):
    bench = bench_of("go2", ticking=False)
    sent = states(bench, 50)
    motors = sent["motor_state"][:, :12]
    assert set(sent["bit_flag"]) == {0x24}
    assert set(sent["bms_state"]["status"]) == {8}
    assert 0.05 < np.abs(motors["dq"]).max() <= 0.06
    assert (motors["reserve"] == [0, 523]).all()
    bench.firmware.controller.name = ""
    bench.machine.now += 600
    later = states(bench, 1)[0]
    assert later["bit_flag"] == 0x25
    assert (later["motor_state"]["lost"][:12] == motors["lost"][-1] + 1).all()


@pytest.mark.realtime
def test_a_healthy_g1_has_gaps_and_takes_a_while_to_obey(wire, bench_of):
    bench = bench_of("g1", ticking=False)
    command = DdsSample(COMMAND, bytes.fromhex(vector(wire, "g1", "g1_29dof_pd")["cdr_hex"]))
    sent = states(bench, 510)
    assert np.diff(sent["tick"]).max() == 6
    assert not sent["motor_state"]["motorstate"].any()
    bench.firmware.controller.name = ""
    bench.firmware.handle(command)
    flags = states(bench, 110)["motor_state"]["motorstate"][:, 0]
    assert (flags[0], flags[-1]) == (0x40040000, 0x40000000)
    assert not bench.machine.command.data.any()
    bench.firmware.handle(command)
    assert not states(bench, 1)["motor_state"]["motorstate"].any()
