"""Stands the simulated robot up, runs the policy on it, and says how that went."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, Level, failure
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.body_plan import Stance
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import OFTEN, SingleRollout
from simreal_deploy.rollout.switch import SwitchRollout, switch_window
from simreal_deploy.rollout.termination import SYMPTOMS, Termination, least_height, sinking
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.modes import Fault, Mode, Refusal
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.stability import DETECTION_TIME
from simreal_deploy.sim.world import World

DURATION = 5.0  # s
AFTER_MOTION = 2.0  # s
SLUGGISH = 0.5  # of the commanded speed
GENTLE_TILT = 0.35  # rad
AT_GOAL = 0.05  # m, which mjlab's lift task counts as a success
SWITCH_DURATION = 10.0  # s of each rehearsed switch
SWITCH_MOMENTS = 3


def world_for(policy: Policy) -> str:
    """The plain model has no temperatures, and a policy may ignore cool ones."""
    return "warm" if "joint_temperature" in policy.needs else ""


def rehearsal_notes(driver: str, traits: DriverTraits | None, first_run: float) -> list[str]:
    """What a user is told of a simulation that stands in for a driver, or for a first run."""
    notes = []
    if traits:
        motors = "position servos" if traits.position_only else "torque-controlled motors"
        notes.append(
            f"the simulation has the guard and signals of the {driver} driver: {motors}, "
            f"as near to {1 / traits.period:g} Hz as the model's time step allows"
        )
    if first_run < 1:
        notes.append(
            f"a first run, with {first_run:.0%} of torque and speed limits and of commands"
        )
    return notes


def _tilt(truth: Floats) -> float:
    """The most rad between the base's vertical at the first of these rows and at any other."""
    down = np.array(gravity_direction(truth[:, 3:7].T))
    return float(np.arccos(np.clip(down[:, 0] @ down, -1.0, 1.0)).max())


def rehearse_switch(
    policy: Policy, incoming: Policy, command: Floats, traits: DriverTraits | None, first_run: float
) -> Finding:
    """At a few moments, spread over the time in which `evaluate` draws them."""
    world = World.load(world_for(policy) or world_for(incoming))
    waits = []
    refusal = ""
    for moment in np.linspace(*switch_window(policy, SWITCH_DURATION), SWITCH_MOMENTS).tolist():
        rollout = SwitchRollout(policy, incoming, moment, world, traits=traits, first_run=first_run)
        for _ in range(round(SWITCH_DURATION / rollout.plant.period)):
            if rollout.advance(command[None]):
                made = "after" if rollout.switch_time else "before"
                text = f"asked for at {moment:.1f} s, it fails {made} the switch"
                return failure("switch", f"{text}, {rollout.terminations[0]}")
        refusal = rollout.refusal or refusal
        if rollout.switch_time is not None:
            waits.append(rollout.switch_time - moment)
    policy.reset()
    text = f"made at {len(waits)} of {SWITCH_MOMENTS} moments"
    if waits:
        text += f", after waiting up to {max(waits):.1f} s"
    if len(waits) < SWITCH_MOMENTS:
        return Finding("warning" if waits else "failure", "switch", f"{text}: {refusal}")
    return Finding("ok", "switch", text)


class Rehearsal:
    def __init__(
        self,
        policy: Policy,
        command: Floats,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
    ) -> None:
        """`traits` are those of the driver to rehearse for; unset, the simulator's own."""
        self._policy = policy
        self._command = command
        self._on_legs = policy.robot.floating and not policy.contract.guard.hanging
        self._stood: list[Floats] = []
        """The base's truth, from `stand` until the policy has started."""
        world = World.load(world_for(policy))
        self.rollout = SingleRollout(
            policy, world, traits=traits, first_run=first_run, rise=True, stand_in=True
        )

    def run(self, duration: float | None = None) -> list[Finding]:
        """Unset, `duration` is a few seconds, or the policy's motion and a little more."""
        policy = self._policy
        ticks = self._ticks()
        length = policy.motion.ticks * policy.period if policy.motion else math.inf
        duration = duration or (length + AFTER_MOTION if policy.motion else DURATION)
        try:
            findings = self._span(ticks, min(duration, length))
            if self._on_legs and self._stood:
                findings.append(self._stand())
            if policy.motion and findings[0].level == "ok":
                findings.append(self._motion_end(ticks, duration - length))
            if self._on_legs and findings[0].level == "ok" and not self.rollout.guard.fault:
                findings.append(self._stop())
        except Refusal as error:
            return [failure("rehearsal", f"did not get through: {error}")]
        finally:
            policy.reset()
        return findings

    def _base(self) -> Floats:
        """(13,) the plant's truth, with the trunk's height in place of the root's."""
        plant = self.rollout.plant
        row = np.array(plant.truth[0])
        row[2] = plant.height()[0]
        return row

    def _ticks(self) -> Iterator[None]:
        rollout = self.rollout
        guard = rollout.guard
        standing = []
        while guard.mode is not Mode.RUN and not guard.fault:
            rollout.tick(self._command)
            if guard.mode is Mode.STAND:
                standing.append(self._base())
        if not guard.fault:
            self._stood = standing
            yield
            yield from rollout.run(self._command)

    def _stand(self) -> Finding:
        if self.rollout.guard.plan.stance is Stance.BALANCING:
            return Finding("ok", "stand", "it takes its pose in a gantry, and is lowered")
        truth = np.array(self._stood)
        tilt = _tilt(truth)
        text = f"it rises from {truth[0, 2]:.2f} to {truth[-1, 2]:.2f} m, tilting {tilt:.2f} rad"
        return Finding("ok" if tilt < GENTLE_TILT else "warning", "stand", text)

    def _stop(self) -> Finding:
        rollout = self.rollout
        guard = rollout.guard
        rows = [rollout.plant.truth[0].copy()]
        rows += [
            rollout.plant.truth[0].copy() for _ in rollout.stop(self._command) if guard.driving
        ]
        if guard.fault:
            # Training rarely covers the time after a motion, so that does not show a wrong bundle.
            level: Level = "warning" if self._policy.motion else "failure"
            return Finding(level, "stop", f"it ends in a fault, {guard.fault}")
        if guard.plan.stance is Stance.BALANCING:
            return Finding("ok", "stop", "it halts, and balances until it is hoisted")
        tilt = _tilt(np.array(rows))
        text = f"it lies down in {len(rows) * rollout.plant.period:.1f} s, tilting {tilt:.2f} rad"
        return Finding("ok" if tilt < GENTLE_TILT else "warning", "stop", text)

    def _motion_end(self, ticks: Iterator[None], time: float) -> Finding:
        """Training rarely covers it, so a fall here does not show that the bundle is wrong."""
        motion = self._policy.contract.motion
        assert motion is not None
        if time <= 0:
            return Finding(
                "warning", "motion_end", f"not reached; {-time:.1f} s of the motion remain"
            )
        if motion.at_end == "stop":
            return Finding("ok", "motion_end", "the guard stops the robot")
        found = self._span(ticks, time)[0]
        level: Level = "ok" if found.level == "ok" else "warning"
        return Finding(level, "motion_end", f"with at_end `{motion.at_end}`, {found.text}")

    def _span(self, ticks: Iterator[None], time: float) -> list[Finding]:
        period = self.rollout.plant.period
        steps = itertools.islice(ticks, max(2, round(time / period)))
        plant = self.rollout.plant
        rows = np.array([[*self._base(), *plant.motors.believed_torque()[0]] for _ in steps])
        at = "at command " + ",".join(f"{value:g}" for value in self._command)
        during = f"{len(rows) * period:.1f} s" + (f" {at}" if self._command.size else "")
        if fault := self.rollout.guard.fault:
            return [failure("rehearsal", f"fault after {during}, {self._cause(fault)}")]
        return list(self._judge(rows[:, :13], rows[:, 13:], during))

    def _cause(self, fault: Fault) -> Termination:
        plant = self.rollout.plant
        if fault.cause in SYMPTOMS:  # give an instability the time to show itself
            plant.apply(self._policy.stand_command)
            plant.step(round(DETECTION_TIME / plant.timestep))
        return Termination.in_simulation(fault, plant, 0, self._policy)

    def _carried(self, name: str) -> Finding:
        plant = self.rollout.plant
        sensors = Sensors(plant.robot, plant.model, {name: Sensor(object=name)})
        place = sensors.of(plant.batch, 0)[name][:3]
        miss = math.dist(place, self._command[:3])
        text = f"{name} ends {miss:.3f} m from the goal, at a height of {place[2]:.3f} m"
        return Finding("ok" if miss < AT_GOAL else "warning", "object", text)

    def _judge(self, truth: Floats, torques: Floats, during: str) -> Iterator[Finding]:
        robot = self._policy.robot
        contract = self._policy.contract
        fraction = least_height(self._policy)
        first = truth[0, 2]
        lowest = truth[:, 2].min()
        if fraction and lowest < fraction * first:
            yield failure("rehearsal", f"{sinking(first, lowest)} within {during}")
            return
        load = np.abs(torques).max(axis=0) / robot.max_torque
        text = f"no fault in {during}"
        if load.any():
            text += f"; {robot.joint_names[load.argmax()]} used {load.max():.0%} of its torque"
        yield Finding("ok", "rehearsal", text)
        given = self.rollout.shaped(self._command)
        if robot.floating and contract.command.kind == "twist" and abs(given[0]) > 0.05:
            speed = truth[len(truth) // 2 :, 7].mean()
            slow = not SLUGGISH < speed / given[0] < 1 / SLUGGISH
            text = f"it moved forward at {speed:.2f} m/s, asked for {given[0]:g}"
            yield Finding("warning" if slow else "ok", "tracking", text)
        if contract.command.object:
            yield self._carried(contract.command.object)
        # A gripper is meant to press on its end stop, or on what it holds.
        binary = (each.joints or () for each in contract.action.groups if each.type == "binary")
        grippers = {robot.index(name) for names in binary for name in names}
        for kind, counts in zip(KINDS, self.rollout.guard.limits.clamps, strict=True):
            held = set(np.flatnonzero(counts > OFTEN * len(truth)).tolist()) - grippers
            if names := [robot.joint_names[j] for j in sorted(held)]:
                text = f"the {kind} limit held back {listed(names)} over {OFTEN:.0%} of the time"
                yield Finding("warning", "clamps", text)
