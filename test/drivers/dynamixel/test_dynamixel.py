# ruff: noqa: E402
import json

import pytest
from support import needs

needs.module("serial")

from support.hardware.serial_bus import CALIBRATION, Chain, write_robot

from simreal_deploy import Robot
from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.drivers.dynamixel.table import X
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.serial_bus.motor import ServoFault
from simreal_deploy.drivers.serial_bus.protocol import Code, Packet, Parser, Register

WIRE = X.protocol
REGISTERS = {r.address: r for r in (X.torque, X.watchdog, X.goal, X.goal_current, X.p_gain)}
MEASURED = (X.current, X.velocity, X.position)


@pytest.fixture
def vectors(shared):
    return json.loads((shared / "reference/wire/dynamixel_protocol2.json").read_text())


@pytest.fixture
def chain(tmp_path):
    return Chain("dynamixel", write_robot("dynamixel", tmp_path))


def request(vector):
    """What our side sends for a vector's input."""
    given = vector["input"]
    if "values" in given:
        values = {int(id): value for id, value in given["values"].items()}
        return WIRE.sync_write(REGISTERS[given["address"]], values)
    if "value" in given:
        return WIRE.write(given["id"], REGISTERS[given["address"]], given["value"])
    if "length" in given:
        block = Register(given["address"], given["length"])
        return (
            WIRE.read(given["id"], block) if "id" in given else WIRE.sync_read(block, given["ids"])
        )
    return Packet(given["id"], Code[vector["name"].upper()])


def readings(vector):
    unsigned = vector.get("decoded", {}).get("unsigned_current_velocity_position", {})
    return {
        int(id): [
            n - 256**r.size * (2 * n >= 256**r.size) for r, n in zip(MEASURED, row, strict=True)
        ]
        for id, row in unsigned.items()
    }


def test_the_drivers_side_matches_every_vector(vectors):
    for vector in vectors["vectors"]:
        (packet,) = vector["packets"]
        decoded = vector.get("decoded", {})
        assert WIRE.encode(request(vector)).hex() == packet["tx_hex"]
        heard = [WIRE.status(each) for each in Parser(WIRE).feed(bytes.fromhex(packet["rx_hex"]))]
        answers = {each.id: each for each in heard}
        for id, values in readings(vector).items():
            assert [each.decode(answers[id].data, X.current.address) for each in MEASURED] == values
        if "error" in decoded:
            assert heard[0].error == decoded["error"]
            value = int.from_bytes(heard[0].data[:2], "little")
            assert value == decoded.get("model", decoded.get("value", 0))
    for vector in vectors["do_not_reproduce"]:
        assert WIRE.encode(request(vector)).hex() != vector["tx_hex"]


def test_the_emulators_side_matches_every_vector(vectors):
    for vector in vectors["vectors"]:
        chain = Chain("dynamixel", Robot.load("so101"))
        given = vector["input"]
        devices = chain.firmware.devices
        state = chain.machine.state
        for device in chain.devices:
            device.set(X.model, 1200)
            device.set(X.mode, 4)  # or no goal is negative
        devices[3].set(X.hardware_error, 1)
        state.joint_temperature[2] = 33
        for id, (current, velocity, position) in readings(vector).items():
            devices[id].set(X.current, current)
            state.joint_vel[id - 1] = velocity * X.speed_unit(devices[id].table)
            state.joint_pos[id - 1] = devices[id].seat.radians(position)
        chain.wire.send(bytes.fromhex(vector["packets"][0]["tx_hex"]))
        assert chain.wire.receive().hex() == vector["packets"][0]["rx_hex"], vector["name"]
        for id, value in given.get("values", {}).items():
            assert devices[int(id)].get(REGISTERS[given["address"]]) == value


def test_an_expired_watchdog_is_a_fault_until_reset(chain):
    chain.engage().run([0, 0], 5)
    assert chain.values(X.watchdog) == [5, 5]
    chain.wait(0.12)
    with pytest.raises(DriverError, match="stopped by its bus watchdog"):
        chain.run([0, 0], 3)
    goals = chain.values(X.goal)
    chain.run([0.5, 0.5], 5)
    assert chain.state.joint_fault.tolist() == [ServoFault.WATCHDOG] * 2
    assert (chain.values(X.goal), chain.values(X.torque)) == (goals, [1, 1])
    chain.driver.recover()
    chain.run([0.5, 0.5], 3)
    assert (chain.values(X.goal), chain.values(X.watchdog)) == ([2374, 2374], [5, 5])
    assert not chain.state.joint_fault.any()


def test_reads_alone_feed_the_watchdog(chain):
    chain.engage().run([0, 0], 5)
    for _ in range(5):
        chain.wait(0.08)
        chain.driver.read(chain.state)
    assert chain.values(X.watchdog) == [5, 5]


def test_a_watchdog_that_expired_in_an_earlier_run_is_cleared(chain):
    chain.engage().run([0, 0], 5)
    chain.wait(0.2)
    chain.driver = chain.new_driver()
    chain.engage().run([0.5, 0.5], 3)
    assert chain.values(X.goal) == [2374, 2374]


def test_reset_does_not_reboot_a_servo_that_holds(chain):
    chain.engage().run([0, 0], 5)
    chain.devices[0].set(X.hardware_error, 1)
    chain.driver.recover()
    assert Code.REBOOT not in [packet.code for packet in chain.wire.sent]


def test_a_takeover_makes_it_limp_even_after_the_watchdog_has_expired(chain):
    assert not chain.driver.times_out
    chain.engage().run([0, 0], 5)
    chain.wait(0.2)
    assert chain.values(X.torque) == [1, 1]
    driver = chain.new_driver()
    driver.take_over()
    driver.write(chain.command([0, 0], kp=0))
    assert chain.values(X.torque) == [0, 0]


def test_a_watchdog_shorter_than_the_loop_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"drivers.dynamixel.watchdog: is under 3 ticks"):
        make_driver("dynamixel", write_robot("dynamixel", tmp_path, watchdog=0.01))


@pytest.mark.parametrize(
    ("register", "value", "words"),
    [
        (X.return_delay, 250, "`return_delay: 0.0005`"),
        (X.drive_mode, 0, "drive mode 0, but the file has 1"),
        (X.homing_offset, 1025, "ignores a homing offset over 1024"),
    ],
)
def test_inspection_finds_what_only_this_family_has(tmp_path, register, value, words):
    chain = Chain("dynamixel", write_robot("dynamixel", tmp_path, CALIBRATION, return_delay=0))
    chain.devices[1].set(register, value)
    assert any(words in each.text for each in chain.driver.inspect() if each.level == "failure")


@pytest.mark.parametrize(
    ("before", "register", "value", "error"),
    [
        ({}, X.mode, 4, 0),
        ({X.torque: 1}, X.mode, 4, 7),
        ({}, X.position, 0, 7),
        ({}, X.goal, 4096, 6),
        ({}, Register(X.goal.address, 2), 9, 5),
        ({}, X.torque, 2, 4),
        ({X.watchdog: -1}, X.goal, 9, 7),
        ({X.hardware_error: 4}, X.torque, 1, 0x81),
    ],
)
def test_the_emulator_keeps_the_access_rules(chain, before, register, value, error):
    for each, held in before.items():
        chain.devices[0].set(each, held)
    chain.wire.send(WIRE.encode(WIRE.write(7, register, value)))
    assert WIRE.status(*Parser(WIRE).feed(chain.wire.receive())).error == error
