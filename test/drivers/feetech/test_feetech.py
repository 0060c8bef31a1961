# ruff: noqa: E402
import json

import pytest
from support import needs

needs.module("serial")

from support.hardware.serial_bus import Chain, write_robot

from simreal_deploy import Robot
from simreal_deploy.drivers.feetech.table import STS
from simreal_deploy.drivers.serial_bus.protocol import Code, Packet, Parser, Register

WIRE = STS.protocol
MEASURED = {"position": STS.position, "speed": STS.velocity, "load": STS.load}
MEASURED |= {"voltage": STS.voltage, "temperature": STS.temperature}


@pytest.fixture
def vectors(shared):
    file = json.loads((shared / "reference/wire/feetech_sts.json").read_text())
    return file["vectors"]


@pytest.fixture
def chain(tmp_path):
    return Chain("feetech", write_robot("feetech", tmp_path))


def requests(given):
    """What our side sends for a vector's input."""
    known = (STS.torque, STS.homing_offset, STS.goal)
    register = next((each for each in known if each.address == given.get("address")), None)
    if "positions" in given:
        rest = bytes(2) + STS.speed.encode(given["speed"])
        values = {
            int(id): int.from_bytes(
                bytes([given["acceleration"]]) + STS.goal.encode(goal) + rest, "little"
            )
            for id, goal in given["positions"].items()
        }
        return [WIRE.sync_write(STS.acceleration.through(STS.speed), values)]
    if "values" in given:
        return [WIRE.sync_write(register, {int(id): to for id, to in given["values"].items()})]
    if "ids" in given:
        return [WIRE.sync_read(Register(given["address"], given["length"]), given["ids"])]
    if "value" in given:
        return [WIRE.write(given["id"], register, given["value"])]
    return None


def readings(vector):
    decoded = vector.get("decoded", {})
    if "position" in decoded:
        return {vector["input"]["id"]: decoded}
    return {int(id): values for id, values in decoded.get("servos", {}).items()}


def test_the_drivers_side_matches_every_vector(vectors):
    for vector in vectors:
        given = vector["input"]
        packets = vector["packets"]
        reads = [WIRE.read(given.get("id"), STS.position.through(STS.velocity))]
        pings = [Packet(given.get("id"), Code.PING), WIRE.read(given.get("id"), STS.model)]
        ours = requests(given) or (reads if readings(vector) else pings)
        assert [WIRE.encode(each).hex() for each in ours] == [each["tx_hex"] for each in packets]
        heard = Parser(WIRE).feed(bytes.fromhex(packets[-1]["rx_hex"]))
        answers = {each.id: WIRE.status(each) for each in heard}
        for id, values in readings(vector).items():
            assert answers[id].error == values["error"]
            for key in values.keys() & MEASURED:
                assert MEASURED[key].decode(answers[id].data, STS.position.address) == values[key]
        if "model" in vector.get("decoded", {}):
            assert STS.model.decode(answers[1].data, STS.model.address) == 777


def test_the_emulators_side_matches_every_vector(vectors):
    for vector in vectors:
        chain = Chain("feetech", Robot.load("so101"))
        given = vector["input"]
        devices = chain.firmware.devices
        for id, values in readings(vector).items():
            devices[id].set(STS.phase, 0x1C)  # many turns, or no position is negative
            devices[id].set(STS.status, values["error"])
            devices[id].set(STS.load, values.get("load", 0))
            devices[id].set(STS.voltage, values.get("voltage", 0))
            state = chain.machine.state
            state.joint_pos[id - 1] = devices[id].seat.radians(values["position"])
            state.joint_vel[id - 1] = values["speed"] * STS.speed_unit(devices[id].table)
            state.joint_temperature[id - 1] = values.get("temperature", 0)
        for packet in vector["packets"]:
            chain.wire.send(bytes.fromhex(packet["tx_hex"]))
            assert chain.wire.receive().hex() == packet["rx_hex"], vector["name"]
        register = STS.torque if given.get("length") == 1 else STS.goal
        for id, value in (given.get("values") or given.get("positions", {})).items():
            assert devices[int(id)].get(register) == value


def poke(chain, register, value):
    chain.wire.send(WIRE.encode(WIRE.write(7, register, value)))


@pytest.mark.parametrize(("phase", "speed"), [(0x0C, 0), (0x08, 0), (0x04, 2608), (0x00, 53)])
def test_the_phase_decides_the_speeds_unit_and_what_zero_means(chain, phase, speed):
    for device in chain.devices:
        device.set(STS.phase, phase)
    chain.engage().run([-0.5, -0.5], 20)
    chain.driver.read(chain.state)
    assert chain.values(STS.speed) == [speed] * 2  # 4 rad/s is 2608 counts/s
    assert chain.state.joint_vel.max() < -1
    assert chain.state.joint_vel == pytest.approx(chain.machine.state.joint_vel, abs=0.04)


def test_the_emulator_jumps_if_torque_comes_on_before_a_goal(chain):
    poke(chain, STS.torque, 1)
    chain.wait(0.2)
    assert chain.machine.state.joint_pos[0] < -0.5


def test_in_the_emulator_a_goal_switches_torque_on_and_128_moves_the_centre(chain):
    chain.pose([0.5, 0])
    poke(chain, STS.torque, 128)
    assert chain.devices[0].reading() == 2048
    assert chain.values(STS.torque) == [0, 0]
    poke(chain, STS.goal, 2048)
    assert chain.values(STS.torque) == [1, 0]


@pytest.mark.parametrize(("lock", "kept"), [(1, 32), (0, 5)])
def test_the_emulators_eeprom_keeps_a_write_only_while_unlocked(chain, lock, kept):
    poke(chain, STS.lock, lock)
    poke(chain, STS.p_gain, 5)
    chain.devices[0].power_on()
    assert chain.devices[0].get(STS.p_gain) == kept


def test_two_seconds_of_overload_are_reported(chain):
    chain.engage().run([0, 0], 3)
    chain.driver.write(chain.command([3.0, 0]))  # beyond the end stop
    chain.wait(1.5)
    chain.driver.read(chain.state)
    assert not chain.state.joint_fault.any()
    chain.wait(1.5)
    chain.driver.read(chain.state)
    assert chain.state.joint_fault.tolist() == [0x20, 0]
    assert chain.devices[0].get(STS.load) == 200


def test_it_never_times_out(chain):
    assert not chain.driver.times_out
