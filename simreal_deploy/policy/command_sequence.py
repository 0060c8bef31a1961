"""Commands that are played by a policy's own ticks, and their CSV file."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.csv_file import read_table
from simreal_deploy.common.errors import InputError, listed, located, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import Steering

TIME = "time"
LONGEST = 86_400.0  # s: anything later is a date, or in another unit


@dataclass(frozen=True)
class CommandSequence:
    """Each row holds from its tick on. The last is the end: it stays, and has no velocity.

    At 50 Hz, rows at 0, 0.03 and 0.1 s give ticks 0 and 1, ticks 2 to 4, and all from 5.
    """

    names: list[str]
    period: float
    """The length of a tick, s."""
    ticks: Floats
    """(rows,) whole numbers, from zero."""
    rows: Floats
    """(rows, columns)."""
    notes: tuple[str, ...] = ()
    """How the sequence differs from its file."""

    @classmethod
    def of(cls, policy: Policy, commands: Floats) -> "CommandSequence":
        """From a row for each tick."""
        starts = np.flatnonzero(np.diff(commands, axis=0, prepend=np.nan).any(axis=1))
        rows = np.vstack([commands[starts], _at_rest(policy, commands[-1])])
        ticks = np.append(starts, len(commands)).astype(float)
        return cls(policy.contract.command.names, policy.period, ticks, rows)

    @classmethod
    def load(cls, path: Path, policy: Policy) -> "CommandSequence":
        names = policy.contract.command.names
        if not names:
            raise InputError("this policy takes no command; leave it out", field="commands")
        with located(path):
            times, given = _read(path, names)
            rows, clamps = _within_ranges(policy, times, given)
        ticks = np.ceil(times / policy.period - 1e-6)
        end = _at_rest(policy, rows[-1])
        notes = []
        if clamps:
            notes.append(f"{clamps} of its rows are cut to the command's ranges")
        if skipped := int((np.diff(ticks) == 0).sum()):
            notes.append(f"{skipped} of its rows fall between the policy's ticks, and are skipped")
        if (end != rows[-1]).any():
            notes.append(f"its last row is the end, so from {times[-1]:g} s the velocity is zero")
        rows[-1] = end
        return cls(names, policy.period, ticks, rows, tuple(f"{path}: {note}" for note in notes))

    @property
    def duration(self) -> float:
        return float(self.ticks[-1] * self.period)

    @cached_property
    def stop_tick(self) -> float:
        """From here on it has no velocity. That last stop is ramped; all else plays as written."""
        moving = np.flatnonzero(self.rows[:-1, :3].any(axis=1))
        return float(self.ticks[moving[-1] + 1]) if moving.size else 0.0

    def play(self, steering: Steering, tick: int) -> None:
        steering.follow(self.at(tick), anew=tick == 0, ramped=tick >= self.stop_tick)

    def at(self, tick: int) -> Floats:
        return np.asarray(self.rows[np.searchsorted(self.ticks, tick, "right") - 1])

    def text(self) -> str:
        # Rounded down, as a time just after a tick would be played at the next.
        times = [math.floor(1e6 * tick * self.period + 1e-4) / 1e6 for tick in self.ticks]
        lines = [",".join(map(repr, row)) for row in np.column_stack([times, self.rows]).tolist()]
        return "\n".join([",".join([TIME, *self.names]), *lines, ""])


def _at_rest(policy: Policy, row: Floats) -> Floats:
    """The row with zero velocity. A goal or a height stays, since zero is not its rest value."""
    row = row.copy()
    if policy.contract.command.kind == "twist":
        row[:3] = 0.0
    return row


def _read(path: Path, names: list[str]) -> tuple[Floats, Floats]:
    header, table = read_table(path)
    wanted = [TIME, *names]
    by_lower_case = {name.lower(): name for name in wanted}
    header = [name if name in wanted else by_lower_case.get(name.lower(), name) for name in header]
    remedy = f"begin the file with the line {','.join(wanted)}"
    if not header:
        raise InputError(f"has no name for each column; {remedy}")
    if extra := [name for name in header if name not in wanted]:
        where = "the line above the numbers"
        raise InputError(unknown("column", extra[0], wanted), field=where)
    if twice := repeated(header):
        raise InputError(f"has the column {twice} twice; remove one")
    if absent := [name for name in wanted if name not in header]:
        raise InputError(f"lacks {listed(absent)}; {remedy}, and give each a value")
    times = table[:, header.index(TIME)]
    if len(times) < 2:
        raise InputError("has one row; add a last one, with the time at which it ends")
    if times[0] != 0:
        raise InputError(f"begins at {times[0]:g}; give s since `start`, from 0", field=TIME)
    if (back := np.flatnonzero(np.diff(times) <= 0)).size:
        problem = (
            f"{times[back[0] + 1]:g} follows {times[back[0]]:g}; make each later than the last"
        )
        raise InputError(problem, field=TIME)
    if times[-1] > LONGEST:
        raise InputError(f"ends at {times[-1]:g}, after more than a day; give s", field=TIME)
    return times, table[:, [header.index(name) for name in names]]


def _within_ranges(policy: Policy, times: Floats, given: Floats) -> tuple[Floats, int]:
    steering = Steering(policy)
    rows = np.empty_like(given)
    for at, row in enumerate(given):
        steering.follow(row)
        if steering.rejected:
            raise InputError("has no rotation; give a unit quaternion", field=f"at {times[at]:g} s")
        rows[at] = steering.command(0.0)
    return rows, steering.clamps
