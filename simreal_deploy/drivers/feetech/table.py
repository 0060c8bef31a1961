"""The memory table of Feetech's STS servos."""

import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.feetech.codec import FeetechProtocol
from simreal_deploy.drivers.serial_bus.family import COUNT, Family, TableBlock
from simreal_deploy.drivers.serial_bus.protocol import Register

FINE_SPEED, ZERO_IS_FASTEST, MULTI_TURN = 1 << 2, 1 << 3, 1 << 4  # bits of `phase`
OVERLOAD = 1 << 5  # of `status`
STS3215 = 777
DUTY_PER_GAIN = 0.166  # 1/rad for each unit of P, as Rhoban's BAM measured it on an STS3215


class Sts(Family):
    protocol = FeetechProtocol()
    models = MappingProxyType({STS3215: "STS3215", 2825: "STS3250", 11272: "SM8512BL"})
    position_modes = (0,)
    max_id = 253
    max_gain = 254
    max_homing_offset = 2047
    max_counts = 0x7FFF
    reverses_itself = False
    errors = MappingProxyType({0: "voltage", 1: "encoder", 2: "heat", 3: "current", 5: "overload"})
    grip_errors = OVERLOAD
    full_effort = 1000

    firmware_major = Register(0)
    firmware_minor = Register(1)
    model = Register(3, 2)
    id = Register(5)
    min_position = Register(9, 2)
    max_position = Register(11, 2)
    max_effort = Register(16, 2)
    phase = Register(18)
    p_gain = Register(21)
    d_gain = Register(22)
    i_gain = Register(23)
    homing_offset = Register(31, 2, sign_bit=11)
    mode = Register(33)
    overload_effort = Register(36)
    """Percent of duty cycle above which the overload protection's timer runs."""
    torque = Register(40)
    acceleration = Register(41)
    goal = Register(42, 2, sign_bit=15)
    speed = Register(46, 2, sign_bit=15)
    effort = Register(48, 2)
    lock = Register(55)
    """While it is 1, what is written below `torque` is forgotten with the power."""
    position = Register(56, 2, sign_bit=15)
    velocity = Register(58, 2, sign_bit=15)
    load = Register(60, 2, sign_bit=10)
    voltage = Register(62)
    temperature = Register(63)
    status = Register(65)

    table = Register(0).through(lock)
    state = position.through(status)
    health = torque
    setup = p_gain.through(lock)

    def speed_unit(self, table: TableBlock) -> float:
        return COUNT if table.get(self.phase) & FINE_SPEED else 50 * COUNT

    def goal_range(self, table: TableBlock) -> tuple[int, int]:
        low, high = table.get(self.min_position), table.get(self.max_position)
        return (low, high) if low or high else (-self.max_counts, self.max_counts)

    def unprofiled_motion(self, table: TableBlock, max_speed: float) -> dict[Register, int]:
        speed = min(math.ceil(max_speed / self.speed_unit(table)), self.max_counts)
        unlimited = table.get(self.phase) & ZERO_IS_FASTEST
        return {self.acceleration: 0, self.speed: 0 if unlimited else speed}

    def error(self, state: TableBlock, health: TableBlock | None) -> int:
        return state.error | state.get(self.status)

    def duty_gain(self, model: int, p_gain: int) -> float | None:
        return DUTY_PER_GAIN * p_gain if model == STS3215 else None

    def check_chain(self, tables: Mapping[str, TableBlock]) -> Iterator[Finding]:
        """LeRobot refuses mixed firmware. Different models may have no version in common."""
        names: dict[str, list[str]] = {}
        builds = set()
        for name, table in tables.items():
            version = f"{table.get(self.firmware_major)}.{table.get(self.firmware_minor)}"
            names.setdefault(version, []).append(name)
            builds.add((table.get(self.model), version))
        if len(names) == 1:
            return
        which = "; ".join(f"{version} on {listed(each)}" for version, each in names.items())
        text = f"the servos' firmware differs: {which}"
        if len(builds) > len({model for model, _ in builds}):
            yield failure("firmware", f"{text}; update them to one version with Feetech's FD tool")
        else:
            yield Finding("warning", "firmware", f"{text}; watch `lost_packets` in /diagnostics")


STS = Sts()
