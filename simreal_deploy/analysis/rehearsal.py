"""Stands the simulated robot up and runs the policy on it, behind the guard, without ROS."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import DriverError, listed
from simreal_deploy.common.finding import Finding, Level, failure
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.state import RobotState
from simreal_deploy.rollout.collapse import least_height, sinking
from simreal_deploy.safety.guard import SETTLE_TIME, Guard
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.modes import Mode, Refusal
from simreal_deploy.servo.exchange import Exchange
from simreal_deploy.servo.requests import Requests

DURATION = 5.0  # s
AFTER_MOTION = 2.0  # s
OFTEN = 0.1  # of the ticks
SLUGGISH = 0.5  # of the commanded speed


def world_for(policy: Policy) -> str:
    """The plain model has no temperatures, and a policy may ignore cool ones."""
    return "warm" if "joint_temperature" in policy.needs else ""


class Rehearsal:
    def __init__(self, policy: Policy, command: Floats) -> None:
        self._policy = policy
        self._command = command
        robot = policy.robot
        self._interface = RobotInterface.of(robot, world=world_for(policy))
        assert self._interface.simulator
        self._driver = self._interface.simulator
        self._guard = Guard(robot, self._driver.period)
        self._state = RobotState.zeros(robot)
        self._exchange = Exchange(self._driver.period)
        self._requests = Requests(self._guard, self._interface, self._exchange, self._state)

    def run(self, duration: float | None = None) -> list[Finding]:
        """Unset, `duration` is a few seconds, or the policy's motion and a little more."""
        policy = self._policy
        ticks = self._ticks()
        length = policy.motion.ticks * policy.period if policy.motion else math.inf
        duration = duration or (length + AFTER_MOTION if policy.motion else DURATION)
        try:
            findings = self._span(ticks, min(duration, length))
            if policy.motion and findings[0].level == "ok":
                findings.append(self._motion_end(ticks, duration - length))
        except (Refusal, DriverError) as error:
            return [failure("rehearsal", f"did not get through: {error}")]
        finally:
            policy.reset()
        return findings

    def _motion_end(self, ticks: Iterator[None], time: float) -> Finding:
        """Training rarely covers it, so a fall here does not show that the bundle is wrong."""
        motion = self._policy.contract.motion
        assert motion is not None
        if time <= 0:
            return Finding(
                "warning", "motion_end", f"not reached; {-time:.1f} s of the motion remain"
            )
        if motion.at_end == "stop":
            return Finding("ok", "motion_end", "the guard fades to the safe state")
        found = self._span(ticks, time)[0]
        level: Level = "ok" if found.level == "ok" else "warning"
        return Finding(level, "motion_end", f"with at_end `{motion.at_end}`, {found.text}")

    def _span(self, ticks: Iterator[None], time: float) -> list[Finding]:
        period = self._driver.period
        steps = itertools.islice(ticks, max(2, round(time / period)))
        rows = np.array([[*self._driver.truth, *self._state.joint_torque] for _ in steps])
        at = "at command " + ",".join(f"{value:g}" for value in self._command)
        during = f"{len(rows) * period:.1f} s" + (f" {at}" if self._command.size else "")
        if self._guard.fault:
            return [failure("rehearsal", f"fault after {during}, {self._guard.fault}")]
        return list(self._judge(rows[:, :13], rows[:, 13:], during))

    def _ticks(self) -> Iterator[None]:
        """Yields at each servo tick of the running policy."""
        policy = self._policy
        guard = self._guard
        state = self._state
        requests = self._requests
        requests.introduce(profile_of(policy, simulated=True).model_dump_json())
        policy.use_simulated_time()
        policy.reset()
        for tick in itertools.count():
            now = state.time = tick * self._driver.period
            self._interface.read(state, now)
            guard.sense(now, state)
            if tick == 0:
                requests.carry_out("stand", now)
            elif guard.mode is Mode.STAND and guard.ramp and now > guard.ramp.end + SETTLE_TIME:
                requests.carry_out("start", now)
                guard.limits.clamps[...] = 0
            if not guard.mode.active:
                return
            running = guard.mode is Mode.RUN
            if self._exchange.tick(now, tick):
                state.inputs.update(requests.measure())
                guard.submit(policy.step(state, self._command) if running else policy.stand_command)
            self._driver.write(guard.step())
            if running:
                yield

    def _judge(self, truth: Floats, torques: Floats, during: str) -> Iterator[Finding]:
        robot = self._policy.robot
        contract = self._policy.contract
        share = least_height(self._policy)
        first = truth[0, 2]
        lowest = truth[:, 2].min()
        if share and lowest < share * first:
            yield failure("rehearsal", f"{sinking(first, lowest)} within {during}")
            return
        load = np.abs(torques).max(axis=0) / robot.max_torque
        text = f"no fault in {during}"
        if load.any():
            text += f"; {robot.joint_names[load.argmax()]} used {load.max():.0%} of its torque"
        yield Finding("ok", "rehearsal", text)
        if robot.floating and contract.command.kind == "twist" and abs(self._command[0]) > 0.05:
            speed = truth[len(truth) // 2 :, 7].mean()
            slow = not SLUGGISH < speed / self._command[0] < 1 / SLUGGISH
            text = f"it moved forward at {speed:.2f} m/s, asked for {self._command[0]:g}"
            yield Finding("warning" if slow else "ok", "tracking", text)
        for kind, counts in zip(KINDS, self._guard.limits.clamps, strict=True):
            if names := [robot.joint_names[j] for j in np.flatnonzero(counts > OFTEN * len(truth))]:
                text = f"the {kind} limit held back {listed(names)} over {OFTEN:.0%} of the time"
                yield Finding("warning", "clamps", text)
