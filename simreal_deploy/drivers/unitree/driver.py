"""The driver for Unitree's low-level interface."""

import os
import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, located
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.alerts import Pulse
from simreal_deploy.drivers.driver import Driver, SecondImu
from simreal_deploy.drivers.unitree import inspection, rpc
from simreal_deploy.drivers.unitree.bus import (
    BATTERY,
    COMMAND,
    POLL,
    STATE,
    TORSO_IMU,
    DdsBus,
    Reader,
    StateStream,
    Writer,
)
from simreal_deploy.drivers.unitree.codec import HG_BATTERY
from simreal_deploy.drivers.unitree.handover import KNEES, OTHER_SENDER, Handover
from simreal_deploy.drivers.unitree.health import BATTERY_ALARMS, WAKE_TIME, Faults, temperatures
from simreal_deploy.drivers.unitree.imu_frame import ImuFrame, torso_mounting
from simreal_deploy.drivers.unitree.indicators import VOICE, VUI, Indicator, indicator_of
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.packets import CommandPacket, StateFields
from simreal_deploy.drivers.unitree.remote import SWITCHED_OFF, Receiver
from simreal_deploy.drivers.unitree.settings import INTERFACE_VARIABLE, UnitreeSettings
from simreal_deploy.drivers.unitree.spare_motors import SpareMotors
from simreal_deploy.drivers.unitree.torso_imu import TorsoImu
from simreal_deploy.drivers.unitree.variants import VARIANTS
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS, RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.safety.safe_state import SafeState

SENDERS_PERIOD = 0.02  # s between looks for another commander, whose messages wait meanwhile
DISCOVERY = 5.0  # s for DDS to find the robot
KNEE_OVERTRAVEL = 0.09  # rad; a lying Go2's knees read -2.81, and their range ends at -2.72


class UnitreeDriver(Driver):
    signals = frozenset(SIGNALS) - {"base_lin_vel", "base_pos"}
    writes_at_once = True
    emulator = "simreal_deploy.drivers.unitree.emulator:UnitreeFirmware"
    operator_settings = MappingProxyType({"supported": True})

    _feed: StateStream
    _command: CommandPacket
    _fields: StateFields

    def __init__(self, robot: Robot, settings: Mapping[str, Any]) -> None:
        super().__init__(robot, settings)
        self._options = options = parse(UnitreeSettings, dict(settings))
        self._variant = variant = VARIANTS[options.variant]
        self._motors = motors = MotorMap(robot, variant)
        self._imu = ImuFrame(robot, motors)
        hold = options.spare_motors == "hold"
        self._spare = SpareMotors(motors, hold=hold) if motors.spare.size else None
        self._faults = Faults(variant)
        self._receiver = Receiver()
        self._senders_due = 0.0
        self._listening = False
        self._bus: DdsBus | None = None
        self._writer: Writer | None = None
        self._handover: Handover | None = None
        self._battery: Reader | None = None
        self._indicator: Indicator | None = None
        self._charge: dict[str, float] = {}
        self._spare_fault = ""
        if self._spare:
            self.assumptions.append(f"{self._spare}; see drivers.unitree.spare_motors")
        if self._imu.through.size and not robot.file.imu.topic:
            place = "torso" if variant.imu_in_torso else "pelvis"
            self.assumptions.append(
                f"the {variant.title}'s IMU is in its {place}, "
                f"so readings are turned through {motors.listed(self._imu.through)}"
            )
        if not options.interface and (name := os.environ.get(INTERFACE_VARIABLE)):
            self.assumptions.append(f"a real robot is on {name}, as {INTERFACE_VARIABLE} says")

    def end_stops(self) -> Floats:
        stops = super().end_stops().copy()
        if self._options.variant == "go2":
            knees = np.isin(self._motors.slots, self._variant.slots[KNEES])
            as_motor = Wiring(self.robot).direction > 0
            stops[knees & as_motor, 0] -= KNEE_OVERTRAVEL
            stops[knees & ~as_motor, 1] += KNEE_OVERTRAVEL
        return stops

    def open(self) -> None:
        bus = self._connect()
        self._handover = Handover(bus, self._options, self._motors, self._feed)
        self._battery = None if self._variant.go else bus.reader(BATTERY)
        kind = indicator_of(self._options.variant)
        self._indicator = kind(bus) if kind and self._options.alerts else None

    def inspect(self) -> list[Finding]:
        bus, handover = self._opened()
        if (state := self._feed.poll()) is None:
            return [inspection.why_no_state(bus, self._feed, self._variant)]
        findings = [
            inspection.variant_finding(state, self._motors, trusted=self._options.trust_variant),
            inspection.crc_finding(self._feed),
            handover.inspect(),
            inspection.remote_finding(state),
        ]
        if self._spare_fault:
            findings.append(failure("motors", self._spare_fault))
        if self._faults.board:
            findings.append(failure("board", self._faults.board))
        values = self.telemetry()
        if (percent := values.get("battery_percent")) is not None:
            minimum = self.robot.file.guard.min_battery
            alarm = bool(values.get("battery_alarm"))
            findings.append(inspection.battery_finding(percent, minimum, alarm=alarm))
        return findings

    def engage(self) -> None:
        """Checks all that could prevent commanding before it releases the vendor's controller."""
        bus, handover = self._opened()
        if (state := self._feed.await_first(DISCOVERY)) is None:
            raise DriverError(inspection.why_no_state(bus, self._feed, self._variant).text)
        found = inspection.variant_finding(state, self._motors, trusted=self._options.trust_variant)
        if found.level == "failure":
            raise DriverError(found.text)
        writer = bus.writer(COMMAND)
        if not writer.await_reader(DISCOVERY):
            raise DriverError(f"the robot does not listen on {COMMAND}; enable low-level control")
        damping = SafeState(self.robot).command(None)

        def damp() -> None:
            self._send(writer, damping)

        handover.take_control(damp, lambda: self.arm_takeover(damping))
        self._await_motors(damp)
        self._writer = writer
        if self._indicator:
            self._indicator.prepare()
        self._faults.counting = True  # `read` has not seen what came meanwhile

    def _await_motors(self, damp: Callable[[], None]) -> None:
        """A G1's motors may take seconds to obey, in which nothing else must be asked of them."""
        faults = self._faults
        faults.begin_commanding(time.monotonic())
        while (state := self._feed.poll()) is not None:
            now = time.monotonic()
            faults.update(state, now)
            if not faults.waking.any():
                return
            damp()
            if now > faults.awake_by:
                which = self._motors.listed(np.flatnonzero(faults.waking))
                raise DriverError(
                    f"{which}: still off or taking no commands after {WAKE_TIME:g} s of damping; "
                    "check the motors' cables, and switch the robot off and on"
                )
            time.sleep(POLL)

    def read(self, state: RobotState) -> bool:
        feed = self._feed
        feed.receive()
        if feed.packet is None or not feed.unread:
            return False
        feed.unread = False
        packet = feed.packet
        fields = self._fields
        changed = fields.read(packet, state)
        if not self._imu.plain:
            assert feed.newest is not None
            state.base_quat, state.base_ang_vel, state.base_lin_acc = map(
                np.array, self._imu.declared(feed.newest)
            )
        if changed or self._faults.counting:
            self._read_condition(state)
        if (remote := packet[fields.remote]) != SWITCHED_OFF or self.remote:
            self.remote = self._receiver.update(remote, time.monotonic())
        return True

    def second_imu(self, body: int) -> SecondImu | None:
        if not (self._variant.has_second_imu and self._options.torso_imu):
            return None
        if (mounting := torso_mounting(self.robot, self._motors, body)) is None:
            return None
        return TorsoImu(
            mounting, lambda: self._opened()[0].reader(TORSO_IMU), lambda: self._feed.newest
        )

    def _read_condition(self, state: RobotState) -> None:
        assert self._feed.newest is not None
        degrees = temperatures(self._feed.newest["motor_state"])
        codes = self._faults.update(self._feed.newest, time.monotonic())
        self._fields.set_condition(state, degrees[self._motors.slots], codes[self._motors.slots])
        if self._spare:
            self._spare_fault = self._spare.fault(degrees, codes)

    def write(self, command: MotorCommand) -> None:
        """Sends first and raises after, so that the safe state goes out during a fault."""
        if self._writer is None:
            raise DriverError("the driver has not taken control of the robot")
        self._send(self._writer, command)
        if self._handover and (now := time.monotonic()) >= self._senders_due:
            if self._handover.senders():
                raise DriverError(OTHER_SENDER)
            self._senders_due = now + SENDERS_PERIOD
        if fault := self._faults.board or self._spare_fault:
            raise DriverError(fault)

    def _send(self, writer: Writer, command: MotorCommand) -> None:
        if self._spare:
            stiff = bool(command.kp.any())
            self._command.set_spare(self._spare.command(self._feed.newest, stiff=stiff))
        writer.write(self._command.sealed(command, self._feed.packet))

    def telemetry(self) -> dict[str, float]:
        if self._bus is None or (state := self._feed.newest) is None:
            return {}
        values: dict[str, Any] = {"damaged_states": self._feed.damaged}
        values["imu_temperature"] = state["imu_state"]["temperature"]
        motors = state["motor_state"][self._variant.slots]
        if self._variant.go:
            values["motor_lost_packets"] = motors["lost"].sum()
            values["bit_flag"] = state["bit_flag"]
            if state["power_v"] or state["bms_state"]["soc"]:  # a simulator has no battery
                values["battery_percent"] = state["bms_state"]["soc"]
                values["battery_volts"] = state["power_v"]
                values["battery_amps"] = state["power_a"]
                values["battery_alarm"] = int(state["bms_state"]["status"]) in BATTERY_ALARMS
        else:
            values["mode_machine"] = state["mode_machine"]
            values["hottest_winding"] = motors["temperature"][:, 1].max()
            values["motor_volts"] = motors["vol"].max()
        for sample in self._battery.take() if self._battery else ():
            if (battery := HG_BATTERY.decode(sample.packet)) is not None:
                self._charge["battery_percent"] = float(battery["soc"])
        return {name: float(value) for name, value in values.items()} | self._charge

    def indicate(self, pulse: Pulse) -> None:
        if self._indicator:
            self._indicator.show(pulse)

    def close(self) -> None:
        if self._indicator:
            self._indicator.close()
        if self._bus:
            self._bus.close()
        self._bus = self._writer = self._handover = self._battery = self._indicator = None

    def stand_by(self) -> None:
        self._writer = self._connect().writer(COMMAND)
        # A robot that is not there is for the servo process's preflight to report.
        if self._feed.await_first(DISCOVERY) is not None:
            self._writer.await_reader(DISCOVERY)
            self._command.echo(self._feed.packet)
            self._feed.close()  # receiving states costs as much as all else that standing by does
            self._listening = False

    def take_over(self) -> None:
        """No call to the robot: the servo process had control, and there is no time to ask."""
        if self._bus is None:
            self.stand_by()
        assert self._bus is not None
        if not self._listening:
            self._listen(self._bus)
        self._feed.receive()
        self._command.echo(self._feed.packet)
        if not self._command.complete:
            raise DriverError(f"nothing has come on {STATE}, so mode_machine is not known")

    def _listen(self, bus: DdsBus) -> None:
        self._feed = StateStream(bus, self._variant.state, check_crc=self._options.check_crc)
        self._listening = True

    def _opened(self) -> tuple[DdsBus, Handover]:
        if self._bus is None or self._handover is None:
            raise DriverError("the driver is not open")
        return self._bus, self._handover

    def _connect(self) -> DdsBus:
        options = self._options
        with located(self.robot.path, "drivers.unitree"):
            interface = options.stated_interface()
        services = rpc.SWITCHER, rpc.SPORT, VOICE, VUI
        self._bus = DdsBus(interface, options.domain, self._variant, services)
        self._command = CommandPacket(self._variant, self._motors)
        self._fields = StateFields(self._variant, self._motors)
        self._listen(self._bus)
        return self._bus
