"""Judges a swing in the targets against the same policy's rehearsal on healthy simulated robots.

Many policies that walk well have fast targets. Only what exceeds their own habit is a finding.
"""

from collections.abc import Iterable

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly, CannotCheck
from simreal_deploy.analysis.diagnosis.oscillation import DURATION, Swing, swing_sizes
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.report.survey import Survey
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.policy.policy import Policy
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World

WORLD = "realistic"
ROBOTS = 24  # draws of that world; a healthy robot swings most of all once in 25 times
MARGIN = 1.5  # times the largest swing among them
MAX_REHEARSALS = 3
LONGEST_MOTION = 30.0  # s that are rehearsed
WORST_HABIT = 0.25  # rad RMS: the usual scale of a whole action
# Without a rehearsal:
LARGE_SWING = 0.075  # rad RMS: a third of the usual scale of an action
HARMONICS = 0.5  # of a gait's own size, which its harmonics can reach


def judge_swings(survey: Survey, swings: Iterable[Swing], notes: list[str]) -> list[Anomaly]:
    """The swing that most exceeds what is allowed, if any does. What is excused goes to `notes`."""
    habits: dict[float, dict[str, float] | str] = {}
    found = []
    excused = []
    for swing in sorted(swings, key=lambda swing: -swing.size):
        start = swing.window.start
        if start not in habits and len(habits) < MAX_REHEARSALS:
            try:
                habits[start] = _rehearse(survey, swing.window)
            except CannotCheck as reason:
                habits[start] = str(reason)
        habit = habits.get(start, "only the largest swings are rehearsed")
        if isinstance(habit, str):
            allowed = max(LARGE_SWING, HARMONICS * swing.gait)
            comparison = f"that may be the policy's habit, but {habit}"
        elif not habit:
            allowed = 0.0
            comparison = "the policy fails in a rehearsal on healthy robots too"
        else:
            own = habit.get(swing.joint, 0.0)
            allowed = MARGIN * own
            comparison = f"in a rehearsal on healthy robots, it swings by up to {own:.2f}"
        allowed = min(allowed, WORST_HABIT)
        if swing.size > allowed:
            found.append((swing.size - allowed, swing.anomaly(comparison)))
        elif swing.size > LARGE_SWING:
            what = "a harmonic of the gait" if isinstance(habit, str) else "near the policy's habit"
            text = f"a swing of {swing.size:.2f} rad RMS at {swing.frequency:.0f} Hz"
            text += f" in the target of {swing.joint} is {what}"
            excused.append(text if isinstance(habit, str) else f"{text}: {comparison}")
    if found:
        return [max(found, key=lambda pair: pair[0])[1]]
    notes += excused[:1]
    return []


def _policy_in(survey: Survey, window: Window) -> Policy:
    if not survey.events:
        raise CannotCheck("only a recording of `simreal run` has a bundle to rehearse")
    middle = window.start + window.duration / 2
    names = [span.name for span in survey.in_control if span.start <= middle <= span.end]
    runs = [run for run in survey.events.policies.values() if run.ticks]
    runs = [run for run in runs if run.name in names] or runs
    if len(runs) != 1:
        raise CannotCheck("the recording does not say which policy ran")
    if not (training := runs[0].training):
        raise CannotCheck(runs[0].why_unknown)
    return training.policy


def _rehearse(survey: Survey, window: Window) -> dict[str, float]:
    """Each joint's largest swing, rad RMS, at the window's commands. Empty if most robots fail."""
    policy = _policy_in(survey, window)
    robot = policy.robot
    subject = PolicyUnderTest(Sources(policy.bundle.path, robot.path), policy)
    world = World.load(WORLD)
    duration = max(window.duration, 2 * DURATION)
    if policy.motion:
        duration = min(policy.motion.ticks * policy.period, LONGEST_MOTION)
    try:
        subject.fit(world)
        rollout = BatchRollout(subject, world, range(ROBOTS))
        period = rollout.plant.period
        targets = []
        for command in _commands(window, policy, np.arange(0, duration, period)):
            rollout.tick(np.tile(command, (ROBOTS, 1)), ramped=False)
            targets.append(rollout.applied.target_pos.copy())
            if rollout.alive.sum() < ROBOTS / 2:
                return {}
    except SimrealError as error:
        raise CannotCheck(f"it cannot be rehearsed ({error})") from None
    of_survivors = np.array(targets)[:, rollout.alive].reshape(len(targets), -1)
    sizes = swing_sizes(of_survivors, period).reshape(-1, len(robot.joint_names)).max(axis=0)
    return dict(zip(robot.joint_names, sizes.tolist(), strict=True))


def _commands(window: Window, policy: Policy, times: Floats) -> Floats:
    """(times, columns), with times from the window's start. The last command holds."""
    width = policy.command_range.shape[1]
    if not width:
        return np.zeros((len(times), 0))
    commands = window.log.columns.get("command", np.zeros((len(window.log), 0)))
    known = np.isfinite(commands).all(axis=1)
    if commands.shape[1] != width or not known.any():
        raise CannotCheck("the recording lacks the policy's commands")
    rows = np.searchsorted(window.time[known] - window.start, times, side="right") - 1
    return np.asarray(commands[known][np.maximum(rows, 0)])
