"""Times the servo's tick and the policy's on this computer. The robot is read, never written."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.common.real_time import prioritized
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.frames import FrameWriter
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.pacer import Pacer

TRIAL_TIME = 1.0  # s, of each of the two loops
MIN_TICKS = 5
WARM_UP = 0.1  # of the ticks, which are left out
MAX_LOAD = 0.5  # of a period; the rest is for the other processes, and for the worst ticks
MISSED_FRACTION = 0.01
_USUAL_PERIOD = 0.02  # s, of a policy that is not given


class TickTimes(NamedTuple):
    """s."""

    usual: float
    """The median of a tick's CPU time."""
    slow: float
    """Its 95th percentile."""
    elapsed: float
    """The 95th percentile with any wait for the bus."""
    missed: float = 0.0
    """The fraction of ticks that began over a period late."""

    @classmethod
    def of(cls, rows: list[tuple[float, float]], missed: float = 0.0) -> "TickTimes":
        """Each row is a tick's CPU time and elapsed time."""
        used, elapsed = np.array(rows[round(WARM_UP * len(rows)) :]).T
        slow, longest = np.quantile([used, elapsed], 0.95, axis=1).tolist()
        return cls(float(np.median(used)), slow, longest, missed)

    @property
    def highest_rate(self) -> float:
        """Hz, rounded down to two digits."""
        rate = 1.0 / max(self.slow / MAX_LOAD, self.elapsed, 1e-6)
        unit = 10.0 ** (math.floor(math.log10(rate)) - 1)
        return math.floor(rate / unit) * unit


class _DryLoop(ControlLoop):
    def write(self, *, between_ticks: bool = False) -> None:
        self.command = self.guard.step()
        self.interface.for_motors(self.command)


def _running(interface: RobotInterface, profile: Profile) -> ControlLoop:
    """A loop in the mode run, whose policy asks for its standing pose."""
    answer = profile.stand_command(interface.robot.joint_names)
    loop: ControlLoop = _DryLoop(interface, lambda stamp: loop.submit(stamp, answer))
    loop.guard.start_standing(profile)
    loop.exchange.begin(profile.period, running=True)
    return loop


def time_servo(interface: RobotInterface, policy: Policy | None) -> TickTimes:
    """A write is taken to cost as much CPU time as a read, with any estimate."""
    names = interface.robot.joint_names
    stand = {name: (at, 1.0, 0.1) for name, at in zip(names, interface.joint_pos, strict=True)}
    profile = profile_of(policy) if policy else Profile(period=_USUAL_PERIOD, stand=stand)
    interface.estimating = not policy or not ESTIMATED.isdisjoint(policy.needs)
    loop = _running(interface, profile)
    frames = FrameWriter(len(names))
    rows = []
    pacer = Pacer(interface.driver.period, simulated=False)
    with prioritized():
        while pacer.now < TRIAL_TIME or pacer.ticks < MIN_TICKS:
            began, used = time.monotonic(), time.thread_time()
            loop.read(pacer.now)
            read_cost = time.thread_time() - used
            loop.judge()
            loop.act(pacer.ticks)
            frames.write(pacer.stamp, 0, loop.state.data, loop.command.data, None)
            used = time.thread_time() - used
            rows.append((used + read_cost, time.monotonic() - began + read_cost))
            pacer.advance()
    return TickTimes.of(rows, pacer.missed / pacer.ticks)


def time_policy(policy: Policy, state: RobotState) -> TickTimes:
    """At its own rate, since a tick that finds the caches cold takes several times as long."""
    state.inputs = policy.blank_inputs()
    command = Steering(policy).command(0.0)
    if policy.contract.command.kind == "pose":
        command[3] = 1.0
    rows = []
    pacer = Pacer(policy.period, simulated=False)
    while pacer.now < TRIAL_TIME or pacer.ticks < MIN_TICKS:
        began = time.monotonic()
        policy.step(state, command)
        rows.append((time.monotonic() - began,) * 2)
        pacer.advance()
    return TickTimes.of(rows)


def servo_finding(times: TickTimes, period: float) -> Finding:
    rate = 1.0 / period
    text = f"a servo tick takes {1e3 * times.usual:.2f} ms, {times.usual / period:.0%} of a core"
    lower = f"set servo_rate to {times.highest_rate:g} or less"
    if times.usual >= period:
        return failure("timing", f"{text}; this computer cannot hold {rate:.0f} Hz, so {lower}")
    if times.slow > MAX_LOAD * period or times.elapsed > period:
        return Finding("warning", "timing", f"{text}; {rate:.0f} Hz leaves little room, so {lower}")
    if times.missed > MISSED_FRACTION:
        late = f"{times.missed:.0%} of deadlines at {rate:.0f} Hz were missed"
        return Finding("warning", "timing", f"{text}, but {late}; end other programs")
    held = f"this computer can hold {rate:.0f} Hz, and up to {times.highest_rate:g} Hz"
    return Finding("ok", "timing", f"{text}; {held}")


def policy_finding(times: TickTimes, period: float, *, stalled: bool = False) -> Finding:
    rate = 1.0 / period
    text = f"a tick takes {1e3 * times.usual:.2f} ms, {times.usual / period:.0%} of its period"
    remedy = "use a faster computer, --provider, or a smaller network"
    if stalled:
        return failure("policy", f"its action chunks come too late; {remedy}")
    if times.usual >= period:
        return failure(
            "policy", f"{text}; this computer cannot hold its {rate:.0f} Hz, so {remedy}"
        )
    if times.slow > MAX_LOAD * period:
        return Finding("warning", "policy", f"{text}, which delays each command; {remedy}")
    held = f"this computer can hold its {rate:.0f} Hz, and up to {times.highest_rate:g} Hz"
    return Finding("ok", "policy", f"{text}; {held}")


def time_ticks(interface: RobotInterface, policy: Policy | None) -> Iterator[Finding]:
    """`interface` is open, and its robot sends states."""
    yield servo_finding(time_servo(interface, policy), interface.driver.period)
    if policy:
        times = time_policy(policy, interface.joint_state)
        stalled = bool(policy.chunks and policy.chunks.stalled)
        yield policy_finding(times, policy.period, stalled=stalled)
