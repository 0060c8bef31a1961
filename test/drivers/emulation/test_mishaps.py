import time

import pytest
from numpy.testing import assert_allclose

from simreal_deploy import InputError
from simreal_deploy.drivers.emulation.firmware import Firmware, flip_bit
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.emulation.mishaps import Change, Mishaps, parse_changes
from simreal_deploy.sim.world import World


class Echo(Firmware):
    def open(self):
        self.incoming = []
        self.outgoing = []
        return {}

    def receive(self, timeout):
        time.sleep(timeout)
        packets = self.incoming
        self.incoming = []
        return packets

    def handle(self, packet):
        self.send(packet)

    def transmit(self, packet):
        self.outgoing.append(packet)

    def corrupt(self, packet, dice):
        return flip_bit(packet, dice)


@pytest.fixture
def machine(arm):
    return Machine(arm, World(), 0)


def echoed(machine, packets, **mishaps):
    echo = Echo(machine, {})
    echo.open()
    machine.suffer(Mishaps(**mishaps))
    echo.incoming = list(packets)
    echo.serve(0.0)
    return echo


@pytest.mark.realtime
def test_packets_are_lost_and_damaged_in_both_directions(machine):
    packets = [b"abc"] * 1000
    assert echoed(machine, packets).outgoing == packets
    assert echoed(machine, packets, silent=True).outgoing == []
    assert len(echoed(machine, packets, lose=3).outgoing) == 997
    assert 200 < len(echoed(machine, packets, drop=0.5).outgoing) < 300
    assert 200 < echoed(machine, packets, corrupt=0.5).outgoing.count(b"abc") < 320


@pytest.mark.realtime
def test_delayed_packets_come_late_and_in_order(machine):
    began = time.monotonic()
    echo = echoed(machine, [b"1", b"2"], delay=0.02)
    while len(echo.outgoing) < 2:
        echo.serve(time.monotonic() + 0.001)
    assert time.monotonic() - began >= 0.04
    assert echo.outgoing == [b"1", b"2"]


def test_a_motor_overheats_or_fails(machine):
    machine.suffer(Mishaps(overheat="elbow", fail="sh.*"))
    machine.command.kp = 5.0
    machine.step()
    assert_allclose(machine.state.joint_temperature, [30, 95])
    assert_allclose(machine.state.joint_fault, [1, 0])
    assert_allclose(machine.in_force().kp, [0, 5])


def test_the_battery_jumps_and_then_drains_until_it_is_empty(machine):
    machine.suffer(Mishaps(battery=3, drain=2 / machine.period))
    charges = []
    for _ in range(2):
        machine.step()
        charges.append(machine.charge)
    assert_allclose(charges, [1, 0])


def test_the_robot_is_on_its_brakes_until_it_gets_stiffness(machine):
    machine.command.kd = 1.0
    machine.step()
    assert not machine.state.joint_pos.any()
    assert_allclose(machine.state.base_lin_acc, [0, 0, 9.81])
    machine.command.kp = 1.0
    machine.step()
    assert machine.state.joint_pos.any()


def test_mishaps_are_read_from_words():
    assert parse_changes("drop=0.05  silent@8", ["knee"]) == [
        Change(None, {"drop": "0.05"}),
        Change(8.0, {"silent": True}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dorp=1", "did you mean 'drop'"),
        ("drop=5", "mishap.drop: should be less than or equal to 1"),
        ("drop", "mishap.drop: expected a number"),
        ("overheat=hip", "mishap.overheat: unknown joint 'hip'"),
        ("silent@soon", "needs seconds after its @"),
    ],
)
def test_a_wrong_word_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_changes(text, ["knee"])
