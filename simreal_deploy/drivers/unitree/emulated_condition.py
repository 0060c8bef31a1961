"""The flags and modes that an emulated robot reports, healthy or not.

The numbers are the vendor's. None is shared with the driver, lest both be wrong alike.
"""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Indices
from simreal_deploy.common.names import matching
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.drivers.unitree.codec import Message

OVERCURRENT = 0x1
LINK_RATE = 523  # Hz, in go's reserve[1]
LOST_EVERY = 600.0  # s between the packets that a healthy go motor loses
NO_COMMAND, NOT_CHARGING, NO_REMOTE = 0x01, 0x04, 0x20  # of go's bit_flag
BOARD_FLAGS = {"": 0, "motor_timeout": 0x80, "mcu_timeout": 0x40, "current": 0x02}
DISCHARGING, ALARM = 8, 11  # go's bms_state.status
HG_NO_COMMAND, HG_WAKING, HG_DISCONNECTED = 0x4000_0000, 0x4004_0000, 0x8000_0000
WAKING_TIME = 0.2  # s after the release in which hg motors do not obey; up to 3 on a real G1


class EmulatedCondition:
    def __init__(self, machine: Machine, slots: Indices, modes: Message, *, go: bool) -> None:
        """`slots` and the first `modes` are by joint."""
        self._machine = machine
        self._slots = slots
        self._modes = modes
        self._go = go
        self._commanded = np.zeros(slots.size, bool)
        self._controlled_at = -math.inf
        self._loss_due = machine.now

    @property
    def waking(self) -> bool:
        return not self._go and self._machine.now < self._controlled_at + WAKING_TIME

    @property
    def switched_off(self) -> Flags:
        off = np.zeros(self._slots.size, bool)
        if pattern := self._machine.mishaps.switch_off:
            off[matching(pattern, self._machine.robot.joint_names)] = True
        return off

    def note_command(self, modes: Message) -> None:
        hears = ~self._machine.muted
        np.copyto(self._modes, modes, where=hears)
        self._commanded |= hears

    def report(self, state: Message, *, controlled: bool) -> None:
        """`controlled`: the vendor's controller is active."""
        machine = self._machine
        if controlled:
            self._controlled_at = machine.now
            self._commanded[:] = False
        uncommanded = ~self._commanded & (not controlled)
        motors = state["motor_state"]
        errors = (machine.state.joint_fault != 0) * OVERCURRENT
        answering = ~machine.muted
        motors["mode"][self._slots[answering]] = (self._modes * ~self.switched_off)[answering]
        if self._go:
            motors["reserve"][self._slots, 0] = errors
            motors["reserve"][self._slots, 1] = LINK_RATE * answering
            motors["lost"][self._slots[machine.muted]] += 1
            self._report_board(state, idle=bool(uncommanded.all()))
        else:
            errors |= uncommanded * (HG_WAKING if self.waking else HG_NO_COMMAND)
            motors["motorstate"][self._slots] = np.where(answering, errors, HG_DISCONNECTED)

    def _report_board(self, state: Message, *, idle: bool) -> None:
        machine = self._machine
        flags = NOT_CHARGING | BOARD_FLAGS[machine.mishaps.board]
        if idle:
            flags |= NO_COMMAND
        if not machine.remote:
            flags |= NO_REMOTE
        if machine.muted.any():
            flags |= BOARD_FLAGS["motor_timeout"]
        state["bit_flag"] = flags
        state["bms_state"]["status"] = ALARM if machine.mishaps.battery_alarm else DISCHARGING
        if machine.now >= self._loss_due:
            self._loss_due = machine.now + LOST_EVERY
            state["motor_state"]["lost"][self._slots] += 1
