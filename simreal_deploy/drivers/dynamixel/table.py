"""The control table of Dynamixel's X series."""

import math
from collections.abc import Iterator
from types import MappingProxyType

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.dynamixel.codec import DynamixelProtocol
from simreal_deploy.drivers.serial_bus.family import TURN, Family, TableBlock
from simreal_deploy.drivers.serial_bus.protocol import Register

ALERT = 0x80  # in an answer's error byte: see `hardware_error`
REVERSED, TORQUE_BY_GOAL = 1 << 0, 1 << 3  # bits of `drive_mode`
SINGLE_TURN = 3  # the mode in which the position limits apply
SINGLE_TURN_OFFSET = 1024  # that mode ignores a larger homing offset
DELAY_UNIT, WATCHDOG_UNIT = 2e-6, 0.02  # s
EXPIRED = -1


class XSeries(Family):
    protocol = DynamixelProtocol()
    models = MappingProxyType(
        {
            1020: "XM430-W350",
            1060: "XL430-W250",
            1070: "XC430-W150",
            1110: "XH540-W150",
            1120: "XM540-W270",
            1190: "XL330-M077",
            1200: "XL330-M288",
            1210: "XC330-T181",
            1220: "XC330-T288",
        }
    )
    position_modes = (SINGLE_TURN, 4, 5)
    max_id = 252
    max_gain = 16383
    max_homing_offset = 1_044_479
    max_counts = 1_048_575
    reverses_itself = True
    full_effort = 885
    errors = MappingProxyType(
        {0: "voltage", 2: "heat", 3: "encoder", 4: "electrical", 5: "overload"}
    )

    model = Register(0, 2)
    firmware = Register(6)
    id = Register(7)
    return_delay = Register(9)
    drive_mode = Register(10)
    mode = Register(11)
    homing_offset = Register(20, 4, signed=True)
    max_effort = Register(36, 2)
    max_position = Register(48, 4)
    min_position = Register(52, 4)
    torque = Register(64)
    hardware_error = Register(70)
    d_gain = Register(80, 2)
    i_gain = Register(82, 2)
    p_gain = Register(84, 2)
    watchdog = Register(98, signed=True)
    effort = Register(100, 2, signed=True)
    goal_current = Register(102, 2, signed=True)
    acceleration = Register(108, 4)
    speed = Register(112, 4)
    goal = Register(116, 4, signed=True)
    current = Register(126, 2, signed=True)
    velocity = Register(128, 4, signed=True)
    position = Register(132, 4, signed=True)
    voltage = Register(144, 2)
    temperature = Register(146)

    table = model.through(torque)
    state = velocity.through(temperature)
    health = torque.through(watchdog)
    setup = d_gain.through(goal)

    def speed_unit(self, table: TableBlock) -> float:
        return 0.229 * math.tau / 60

    def goal_range(self, table: TableBlock) -> tuple[int, int]:
        if table.get(self.mode) == SINGLE_TURN:
            return table.get(self.min_position), table.get(self.max_position)
        return -self.max_counts, self.max_counts

    def forgets_turns(self, table: TableBlock) -> bool:
        return table.get(self.mode) != SINGLE_TURN

    def jumps_at_torque_on(self, table: TableBlock, reading: int) -> bool:
        """While limp it counts on past the encoder's ends, in every mode."""
        encoder = reading - table.get(self.homing_offset)
        return table.get(self.mode) == SINGLE_TURN and not 0 <= encoder < TURN

    def unprofiled_motion(self, table: TableBlock, max_speed: float) -> dict[Register, int]:
        return {self.acceleration: 0, self.speed: 0}

    def error(self, state: TableBlock, health: TableBlock | None) -> int:
        if not state.error & ALERT:
            return 0
        return (health and health.get(self.hardware_error)) or ALERT

    def expired(self, health: TableBlock) -> bool:
        return health.get(self.watchdog) == EXPIRED

    def check_settings(
        self, table: TableBlock, drive_mode: int | None, delay: float
    ) -> Iterator[Finding]:
        if (units := table.get(self.return_delay)) > round(delay / DELAY_UNIT):
            remedy = (
                f"shorten it with Dynamixel Wizard, or set `return_delay: {units * DELAY_UNIT:g}`"
            )
            yield failure("timing", f"waits longer to answer than the loop allows for; {remedy}")
        if drive_mode not in (None, held := table.get(self.drive_mode) & REVERSED):
            text = f"holds drive mode {held}, but the file has {drive_mode}"
            yield failure("calibration", f"{text}; calibrate it again")
        offset = abs(table.get(self.homing_offset))
        if table.get(self.mode) == SINGLE_TURN and offset > SINGLE_TURN_OFFSET:
            text = f"ignores a homing offset over {SINGLE_TURN_OFFSET} in operating mode 3"
            yield failure("calibration", f"{text}; set mode 4, or mount its horn nearer the centre")


X = XSeries()
