"""Tells apart publishers that take turns on one topic. A bag does not say who sent a message.

A second publisher shows in one of two ways. Its messages have other joint names or another frame.
Or they are excursions: at the steady pace of its timer, the values jump away and straight back.
A glitch of an encoder has no steady pace, and so stays in the log for a diagnosis to find.
"""

import collections
import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.recording.reading import roles
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.storage import Times

MIN_TURNS = 5  # that a second publisher has taken
MIN_JUMP = 0.02  # rad: over ten counts of a coarse encoder
MAX_SPEED = 50.0  # rad/s, which no joint reverses from within one sample
MAX_FRAMES = 4  # more frame ids than this are a counter, not publishers
JITTER = 0.25  # of a timer's period
_JOINT_FIELDS = ("position", "velocity", "effort")
_SIGNALS = {
    roles.STATES: ("position",),
    roles.COMMANDS: ("position", "data", "motor_cmd.q"),
    roles.CMD_VEL: ("linear", "angular"),
}
Sender = tuple[str, ...]
"""The joint names or the frames in a publisher's messages."""


class Publishers:
    """Of one topic. Only one publisher's measurements are kept. Every command stays."""

    def __init__(self, role: str, note: Callable[[str], None]) -> None:
        self._role = role
        self._note = note
        self._shadowed: dict[Sender, set[str]] = collections.defaultdict(set)
        self._other_frames: set[Sender] = set()
        self._constants: dict[Sender, Floats] = {}  # what a second publisher always sends

    def separate(self, blocks: list[Block]) -> list[Block]:
        if self._role in (roles.IMU, roles.ODOM):
            return self._by_frame(blocks)
        senders: dict[Sender, list[Block]] = collections.defaultdict(list)
        for block in blocks:
            senders[tuple(block.names)].append(block)
        if self._role == roles.STATES:
            self._compare_names(senders)
        kept = {}
        for sender, own in senders.items():
            for block, rows in zip(own, self._own_rows(sender, own), strict=True):
                kept[id(block)] = block if rows.all() else block.rows(rows)
        return [self._unshadowed(kept[id(each)]) for each in blocks if len(kept[id(each)])]

    def _by_frame(self, blocks: list[Block]) -> list[Block]:
        parts: dict[Sender, list[Block]] = collections.defaultdict(list)
        for block in blocks:
            child = block.texts.get("child_frame_id", [])
            frames = block.fields.get("frame_id", np.zeros(len(block), "S1"))
            if len(distinct := np.unique(frames)) > MAX_FRAMES:
                return blocks
            for frame in distinct:
                sender = (frame.decode(errors="replace"), *child)
                parts[sender].append(block.rows(frames == frame) if len(distinct) > 1 else block)
        ranked = sorted(parts, key=lambda sender: -sum(map(len, parts[sender])))
        ranked = [sender for sender in ranked if sender not in self._other_frames]
        for other in ranked[1:]:
            if _take_turns(parts[ranked[0]], parts[other]):
                self._other_frames.add(other)
                self._note(
                    f"{blocks[0].topic}: two publishers share it; the one in the frame "
                    f"{' to '.join(other)!r} is left out, and {' to '.join(ranked[0])!r} kept"
                )
        return [each for key, own in parts.items() if key not in self._other_frames for each in own]

    def _compare_names(self, senders: dict[Sender, list[Block]]) -> None:
        """Where two give the same joint, the one that moves keeps it, or else the faster one."""
        if len(senders) < 2:
            return
        measured = {sender: _measured(own) for sender, own in senders.items()}
        for first, second in itertools.combinations(senders, 2):
            shared = [
                name
                for name in measured[first]
                if name in measured[second]
                if name not in self._shadowed[first] | self._shadowed[second]
            ]
            if shared and _take_turns(senders[first], senders[second]):
                merits = {
                    each: (any(measured[each][n] for n in shared), sum(map(len, senders[each])))
                    for each in (second, first)
                }
                other = min(merits, key=lambda each: merits[each])
                self._shadowed[other].update(shared)
                self._note(
                    f"{senders[other][0].topic}: two publishers give {listed(shared)}; these are "
                    f"left out of the messages that name {listed(other)}"
                )

    def _unshadowed(self, block: Block) -> Block:
        if not (shadowed := self._shadowed.get(tuple(block.names))):
            return block
        own = [at for at, name in enumerate(block.names) if name not in shadowed]
        fields = {
            key: block[key][:, own]
            for key in _JOINT_FIELDS
            if own and key in block and block[key].shape[1] == len(block.names)
        }
        return replace(block, fields=fields, texts={"name": [block.names[at] for at in own]})

    def _own_rows(self, sender: Sender, blocks: list[Block]) -> list[Flags]:
        """For each block, the messages to keep."""
        keep = np.ones(sum(map(len, blocks)), bool)
        keys = _SIGNALS.get(self._role, ())
        signals = [[block[key] for key in keys if key in block] for block in blocks]
        widths = {sum(part.shape[1] for part in parts) for parts in signals}
        if len(widths) == 1 and widths != {0}:
            times = np.concatenate([block.log_time for block in blocks])
            values = np.nan_to_num(np.concatenate([np.hstack(parts) for parts in signals]))
            order = np.argsort(times, kind="stable")
            keep[order] = ~self._intruding(sender, blocks[0].topic, times[order], values[order])
        return np.split(keep, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))

    def _intruding(self, sender: Sender, topic: str, times: Times, values: Floats) -> Flags:
        """Which rows are to be left out."""
        jumps = _excursions(values)
        sudden = none = np.zeros(len(times), bool)
        if np.count_nonzero(jumps) >= MIN_TURNS:
            period = np.median(np.diff(times)) / NANOSECONDS
            sudden = jumps > max(MAX_SPEED * period, 5 * MIN_JUMP)
            if (found := _constant(times, values, jumps > 0, sudden)) is not None:
                self._constants.setdefault(sender, found)
        constant = self._constants.get(sender)
        if constant is not None and constant.shape == values.shape[1:]:
            sign = f"one always sends {'the same values' if constant.any() else 'zeros'}"
            other = np.asarray((values == constant).all(axis=1))
        elif _steady(times[sudden]):
            sign = "its values jump back and forth"
            other = sudden
        else:
            if self._role == roles.STATES and _is_rare(jumps > 0) and _steady(times[jumps > 0]):
                self._note(
                    f"{topic}: positions jump away and back at a steady pace, as a second "
                    "publisher would make them; all are kept"
                )
            return none
        problem = f"two publishers seem to share it, as {sign}"
        if self._role != roles.STATES:
            self._note(f"{topic}: {problem}; both are kept, as the robot got both")
            return none
        if other is sudden and not _is_rare(sudden):
            raise InputError(f"{problem}; stop one of them, and record again", field=topic)
        which = "the slower one" if other is sudden else "that one"
        self._note(f"{topic}: {problem}; {which} is left out")
        return other


def _constant(times: Times, values: Floats, away: Flags, sudden: Flags) -> Floats | None:
    """The values of a publisher that always sends the same, be it the slower one or the faster."""
    found = []
    rows, counts = np.unique(values[away], axis=0, return_counts=True)
    for row in rows[np.argsort(-counts)[:2]]:
        same = (values == row).all(axis=1)
        # A joint that chatters may well be at the same place in every other sample.
        no_chatter = _is_rare(same) or sudden[same].any() or not row.any()
        if np.count_nonzero(away[same]) >= MIN_TURNS and _steady(times[same]) and no_chatter:
            found.append(row)
    between = values[1:-1][~away[1:-1]]
    if len(between) and (between == between[0]).all() and _steady(times[away]):
        found.append(between[0])
    # If both are constant, the node without a robot is the one that sends zeros.
    return min(found, key=lambda row: bool(row.any()), default=None)


def _is_rare(rows: Flags) -> bool:
    """Clearly less than every other row."""
    return bool(rows.mean() < 0.4)


def _measured(blocks: list[Block]) -> dict[str, bool]:
    """Whether each joint that has a position moves."""
    names = blocks[0].names
    parts = [
        b["position"] for b in blocks if "position" in b and b["position"].shape[1] == len(names)
    ]
    if not parts:
        return {}
    positions = np.concatenate(parts)
    spans = np.fmax.reduce(positions) - np.fmin.reduce(positions)
    return {name: bool(span) for name, span in zip(names, spans, strict=True) if np.isfinite(span)}


def _take_turns(first: list[Block], second: list[Block]) -> bool:
    ours, theirs = (np.concatenate([block.log_time for block in each]) for each in (first, second))
    return len(np.unique(np.searchsorted(np.sort(ours), theirs))) >= MIN_TURNS


def _excursions(values: Floats) -> Floats:
    """How far each row is from both its neighbours, where those agree with each other; else 0."""
    jumps = np.zeros(len(values))
    steps = np.abs(np.diff(values, axis=0)).max(axis=1, initial=0.0)
    away = np.minimum(steps[:-1], steps[1:])
    rows = np.flatnonzero(away > MIN_JUMP)
    across = np.abs(values[rows + 2] - values[rows]).max(axis=1, initial=0.0)
    rows = rows[across < away[rows] / 4]
    jumps[rows + 1] = away[rows]
    return jumps


def _steady(times: Times) -> bool:
    """Whether a timer could have sent messages at these times."""
    if len(times) < MIN_TURNS:
        return False
    steps = np.diff(times)
    period = np.median(steps)
    return bool((np.abs(steps - period) <= JITTER * period).mean() >= 0.75)
