"""Varies the script's command, and tells each tick's vx, vy and wz from what the network saw.

    column = scale * command + offset

A variable of the script, or the command that the user states, gives a scale exactly. Otherwise it
is estimated from how fast the robot goes, by least squares over the steady ticks.
"""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.capture import schedule
from simreal_deploy.capture.chain import Chain
from simreal_deploy.capture.levers import Lever, by_name, input_levers, script_levers
from simreal_deploy.capture.recording import Recording
from simreal_deploy.capture.schedule import Schedule
from simreal_deploy.capture.script import Plan, Script
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.importers.inference.regression import is_constant, ransac
from simreal_deploy.importers.inference.rounding import shortest_decimal

NAMES = ("vx", "vy", "wz")
NUDGE = 0.4  # of a lever whose meaning is not known
MAX_TRIED = 16  # levers
MIN_RESPONSE = 0.04  # m/s or rad/s, to a nudge
MIN_TRACKING = 0.15  # of the command, which a walking robot reaches
USUAL_TRACKING = 0.85
MAX_TRACKING = 1.5
PLAIN_TICKS = 200  # in which the longest history fills
_EDIT = "put training's scale in the `command` term of policy.yaml"
_NOT_FOLLOWED = (
    "if a key makes it walk, give that as --press KEY; if its policy takes no velocity command, "
    "give --command none"
)


class Axis(NamedTuple):
    lever: Lever
    gain: float = 1.0
    """m/s or rad/s for one unit of the lever."""


class Commanded(NamedTuple):
    recording: Recording
    command: Floats
    """(ticks, 3)."""
    assumptions: list[str]


class Commander:
    def __init__(
        self, script: Script, survey: Recording, chain: Chain, notify: Callable[[str], None]
    ) -> None:
        self._script = script
        self._survey = survey
        self._chain = chain
        self._notify = notify

    def vary(self, stated: Sequence[float] | None) -> Commanded | None:
        """None if the observation has no constant that could be a command."""
        levers = script_levers(self._survey, self._chain)
        named = by_name(levers)
        if named and all(named):
            if found := self._by_names(named, stated):
                return found
            named = None
        axes = self._identify(levers) if len(levers) > 2 else []
        if not axes or not all(axes):
            taken = [lever.column for lever in levers]
            plain = self._script.run(Plan(PLAIN_TICKS))
            constants = [
                each for each in input_levers(plain, self._chain) if each.column not in taken
            ]
            if not levers and not constants:
                return None
            if taken:  # a command's columns are neighbours
                constants.sort(key=lambda each: min(abs(each.column - at) for at in taken))
            axes = self._identify(levers + constants)
        if named and not all(axes) and (found := self._by_names(named, stated)):
            return found
        if sum(axis is not None for axis in axes) < 2:
            problem = (
                "its robot followed no variable, stick or constant input as a velocity command"
            )
            raise self._script.error(f"{problem}; {_NOT_FOLLOWED}")
        return self._read(*self._tour(axes), axes, stated)

    def _by_names(
        self, named: list[Lever | None], stated: Sequence[float] | None
    ) -> Commanded | None:
        """None if the robot contradicts them: they may be in a stick's convention, say."""
        axes = [Axis(lever) if lever else None for lever in named]
        recording, steady = self._tour(axes)
        found = self._read(recording, steady, axes, stated)
        motion = recording.motion()
        if np.isnan(motion[steady]).any():  # it fell, and so says nothing of the names
            return found
        tracking = _regress(found.command, motion, steady)
        if (np.abs(tracking - np.diag(np.diag(tracking).clip(0, MAX_TRACKING))) > 0.5).any():
            return None
        # A gait that waits for a key would be taken for a constant.
        if tracking[0, 0] < MIN_TRACKING and self._has_constants(recording):
            problem = f"its robot went only {tracking[0, 0]:.0%} as fast as {named[0]}"
            raise self._script.error(f"{problem}; {_NOT_FOLLOWED}")
        return found

    def _has_constants(self, recording: Recording) -> bool:
        return bool(is_constant(self._chain.observation(recording)).any())

    def _run(
        self, levers: list[Lever], make: Callable[[float], Schedule]
    ) -> tuple[Recording, Flags]:
        """`make` takes the haste that a script needs which ends or resets too soon."""
        haste = 1.0
        for _ in range(2):
            values, steady = make(haste)
            plan = Plan(len(values), list(self._survey.named("variable")))
            for lever, column in zip(levers, values.T, strict=True):
                lever.add_to(plan, column, self._survey, self._chain)
            recording = self._script.run(plan)
            if recording.numbers[-1] > 0.9 * len(values):  # the rest may throw the robot
                break
            haste = 1.2 * len(values) / recording.ticks
        return recording, steady[recording.numbers]

    def _tour(self, axes: list[Axis | None]) -> tuple[Recording, Flags]:
        present = [at for at, axis in enumerate(axes) if axis]
        levers = [axis.lever for axis in axes if axis]
        gains = np.array([axis.gain if axis else 1.0 for axis in axes])
        start = np.array([axis.lever.held if axis else 0.0 for axis in axes]) * gains
        seen = [bool((axis.lever if axis else levers[0]).name) for axis in axes]
        self._notify(f"varying the command through {listed(map(str, levers))}")

        def make(haste: float) -> Schedule:
            values, steady = schedule.tour(start, self._survey.period, haste, seen)
            return Schedule((values / gains)[:, present], steady)

        return self._run(levers, make)

    def _identify(self, levers: list[Lever]) -> list[Axis | None]:
        """Nudges each lever both ways, and sees along which axis the robot responds."""
        levers = levers[:MAX_TRIED]
        self._notify(f"trying what {listed(map(str, levers))} do")
        responses = np.zeros((len(levers), 3))
        done = 0
        while done < len(levers):
            rest = levers[done:]
            held = np.array([lever.held for lever in rest])
            nudges = [sign * NUDGE * unit for unit in np.eye(len(rest)) for sign in (1, -1)]
            levels = [held + nudge for nudge in nudges]
            make = functools.partial(schedule.steps, held, levels, self._survey.period)
            recording, steady = self._run(rest, make)
            motion = recording.motion()
            runs = [
                list(run) for key, run in itertools.groupby(range(len(steady)), steady.item) if key
            ]
            means = [motion[run].mean(axis=0) for run in runs]
            for forth, back in zip(means[::2], means[1::2], strict=False):
                if np.isnan(forth + back).any():
                    break
                responses[done] = (forth - back) / 2
                done += 1
            done += 1  # past the one at which it fell
        return _assign(levers, responses)

    def _read(
        self,
        recording: Recording,
        steady: Flags,
        axes: list[Axis | None],
        stated: Sequence[float] | None,
    ) -> Commanded:
        observation = self._chain.observation(recording)
        columns = np.column_stack(
            [
                observation[:, axis.lever.column] if axis else np.zeros(recording.ticks)
                for axis in axes
            ]
        )
        slopes = np.diag(_regress(columns, recording.motion(), steady))
        command = np.zeros_like(columns)
        scales: dict[int, float] = {}
        notes = []
        for at, axis in enumerate(axes):
            if axis is None:
                notes.append(f"the policy takes no {NAMES[at]}, as nothing was found that sets it")
                continue
            column = columns[:, at]
            slope = slopes[at]
            if shown := _from_variable(recording, column, axis, slope):
                name, command[:, at], scales[at] = shown
                unit = "rad/s" if at == 2 else "m/s"
                moved = _moved(slope * scales[at])
                notes.append(f"{NAMES[at]} is the script's {name}, in {unit}; {moved}")
                continue
            if stated and stated[at] and column[0]:
                scales[at] = shortest_decimal(column[0] / stated[at], 1e-6)
                moved = _moved(slope * scales[at])
                notes.append(f"the scale of {NAMES[at]} is {scales[at]:g}, by --command; {moved}")
            elif np.isfinite(slope) and slope:
                scales[at] = _usual_scale(1 / slope, scales.get(0) if at == 1 else None)
                notes.append(
                    f"the scale of {NAMES[at]} is only an estimate: {scales[at]:g}, as the robot's "
                    f"speed gives {1 / slope:.2g} ({_EDIT})"
                )
            else:
                problem = f"its robot fell before the scale of {NAMES[at]} showed"
                raise self._script.error(
                    f"{problem}; play the policy on flat ground, or have the script start with a "
                    f"small {NAMES[at]} and give that command as --command"
                )
            command[:, at] = column / scales[at]
        if behind := [NAMES[at] for at, axis in enumerate(axes) if axis and not axis.lever.name]:
            notes.append(
                f"the script does nothing else with {listed(behind)}, such as stop a clock; only "
                "the network's input could be varied, behind the script's own code"
            )
        elif stated and len(scales) == 3 and not np.allclose(command[0], stated, atol=1e-6):
            own = ",".join(f"{value + 0:g}" for value in command[0])
            notes.append(f"the script's own command is {own}, and not what --command says")
        return Commanded(recording, command, notes)


def _moved(tracking: float) -> str:
    if not np.isfinite(tracking):
        return "the robot fell before that showed"
    doubt = "" if 0.5 < tracking < 1.25 else f" (if that is not the policy's way, {_EDIT})"
    return f"the robot went {tracking:.0%} as fast{doubt}"


def _regress(inputs: Floats, motion: Floats, steady: Flags) -> Floats:
    """(3, 3) how each velocity changes with each input. A row is NaN if the robot fell first."""
    rows = steady & np.isfinite(motion[:, 0])
    slopes = np.full((3, 3), np.nan)
    for at, values in enumerate(inputs[rows].T):
        if rows.any() and not is_constant(values):
            own = np.abs(values - np.median(values)) > 1e-6  # this axis's turn
            own |= is_constant(values[own])  # where a script allows one sign only
            slopes[at] = np.polyfit(values[own], motion[rows][own], 1)[0]
    return slopes


def _assign(levers: list[Lever], responses: Floats) -> list[Axis | None]:
    """The levers that move the robot most along each axis. Three neighbours are preferred."""
    sizes = np.abs(responses)
    sizes[(sizes < MIN_RESPONSE) | (sizes < 0.5 * sizes.max(axis=1, keepdims=True))] = 0.0

    def merit(chosen: tuple[int, ...]) -> tuple[int, bool, float]:
        found = [(levers[at].column, sizes[at, axis]) for axis, at in enumerate(chosen) if at >= 0]
        columns = [column for column, _ in found]
        together = bool(found) and max(columns) - min(columns) < 3
        return len(set(columns)), together, sum(size for _, size in found)

    options = [[-1, *np.flatnonzero(column).tolist()] for column in sizes.T]
    distinct = (c for c in itertools.product(*options) if all(a < 0 or c.count(a) == 1 for a in c))
    return [
        Axis(levers[at], float(responses[at, axis] / NUDGE)) if at >= 0 else None
        for axis, at in enumerate(max(distinct, key=merit))
    ]


def _from_variable(
    recording: Recording, column: Floats, axis: Axis, slope: float
) -> tuple[str, Floats, float] | None:
    """A variable in m/s or rad/s that the column shows: its name, the command and the scale.

    `slope` is the robot's velocity for one unit of the column.
    """
    found = []
    for name, values in recording.named("variable").items():
        rows = np.isfinite(values) & (column > column.min()) & (column < column.max())
        if not rows.any() or is_constant(values[rows]):
            continue
        line = ransac(np.column_stack([values, np.ones(len(values))])[rows], column[rows], 2e-6)
        if line is None or abs(line[0]) < 1e-4:
            continue
        is_named = axis.gain == 1 and name == axis.lever.name
        is_command = re.search("cmd|command|vel", name.partition(":")[2].lower())
        if is_named or (is_command and 0.3 < slope * line[0] < MAX_TRACKING):
            scale = shortest_decimal(line[0], 1e-6 * abs(line[0]))
            seen = (column - shortest_decimal(line[1], 1e-6)) / scale
            # The variable itself shows a clamp; a dead zone or a filter is the operator's part.
            clamped = np.allclose(values.clip(seen.min(), seen.max())[4:], seen[4:], atol=1e-5)
            command = np.where(np.isfinite(values), values, seen) if clamped else seen
            rank = (not is_named, abs(np.log(abs(slope * scale) / USUAL_TRACKING)))
            found.append((rank, (name.partition(":")[2], command, scale)))
    return min(found, key=lambda each: each[0])[1] if found else None


def _usual_scale(measured: float, likely: float | None) -> float:
    """Training scales by a power of two, nearly always, and scales vx and vy alike."""
    estimate = measured * USUAL_TRACKING
    if likely and 0.5 < estimate / likely < 2:
        return likely
    return float(np.sign(estimate) * 2.0 ** np.round(np.log2(abs(estimate))))
