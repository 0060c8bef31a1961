"""Chooses the moves that together leave the least doubt.

Information adds up over a log, so each short move is measured alone, and any sequence of them
is then judged without a simulation. A search over whole sequences would pay for each in full.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR

FRESH, CHANGED, AGAIN = 3, 9, 4  # moves in a round: drawn, near the best, and the best themselves
FIRST = 24  # moves of the first round, all drawn
CHANGE = 0.2  # the deviation of a change, in the unit box
DOUBT = 1.0  # measurements of the first round's mean that each move's own are mixed with

Measure = Callable[[Floats, int], Sequence[Floats | None]]
"""From (moves, size) points in the unit box and a round's number, the information in a log that
is all of one move, over shares of the parameters' ranges. None for a move that is not safe."""


class Aim(NamedTuple):
    chosen: Flags
    """The others are fitted too, and count only for the doubt that they cast on these."""

    def variances(self, information: Floats) -> Floats:
        """(..., parameters) in squared shares of the ranges."""
        inverse = np.linalg.inv(information + PRIOR * np.eye(len(self.chosen)))
        return np.asarray(np.diagonal(inverse, axis1=-2, axis2=-1))

    def cost(self, information: Floats) -> Floats:
        """tr((F + prior)^-1). Unlike tr(F), it is not content with knowing one parameter well."""
        return np.asarray(self.variances(information)[..., self.chosen].sum(axis=-1))

    def choose(self, informations: Floats, slots: int) -> list[int]:
        """A move for each slot: the best to add, and then the best exchanges."""
        parts = informations / slots
        picks = list[int]()
        for _ in range(slots):
            picks.append(int(self.cost(parts[picks].sum(axis=0) + parts).argmin()))
        for slot in 2 * list(range(slots)):
            others = parts[picks].sum(axis=0) - parts[picks[slot]]
            picks[slot] = int(self.cost(others + parts).argmin())
        return picks


@dataclass(eq=False)
class Move:
    point: Floats
    total: Floats
    """The sum of its measurements."""
    count: int = 1
    safe: bool = True


class Library:
    """Every move that has been measured."""

    def __init__(self, aim: Aim, size: int, seed: int) -> None:
        self.aim = aim
        self._size = size
        self._random = np.random.default_rng(seed)
        self.moves: list[Move] = []
        self.tried = self.unsafe = self._rounds = 0
        self._usual = np.zeros((len(aim.chosen),) * 2)

    def grow(self, measure: Measure, slots: int) -> None:
        """One round. Measuring the best again keeps a lucky measurement from winning."""
        best = self.best(slots)
        again = sorted(dict.fromkeys(best), key=lambda move: move.count)[:AGAIN]
        points = self._random.random((FRESH if best else FIRST, self._size))
        if best:
            parents = np.array([best[at].point for at in self._random.choice(slots, CHANGED)])
            changed = np.clip(self._random.normal(parents, CHANGE), 0.0, 1.0)
            points = np.vstack([points, changed])
        found = measure(np.vstack([points, *(move.point for move in again)]), self._rounds)
        new = [Move(p, own) for p, own in zip(points, found, strict=False) if own is not None]
        if new and not self.moves:
            self._usual = np.mean([move.total for move in new], axis=0)
        self.moves += new
        self.tried += len(points)
        self.unsafe += len(points) - len(new)
        for move, own in zip(again, found[len(points) :], strict=True):
            if own is None:
                self.ban(move)
            else:
                move.total, move.count = move.total + own, move.count + 1
        self._rounds += 1

    def ban(self, move: Move) -> None:
        self.unsafe += move.safe
        move.safe = False

    def best(self, slots: int) -> list[Move]:
        """Empty if none is safe. Repeats are spread out, as a fit may take only part of a log."""
        if not (safe := [move for move in self.moves if move.safe]):
            return []
        means = [(move.total + DOUBT * self._usual) / (move.count + DOUBT) for move in safe]
        picks = self.aim.choose(np.array(means), slots)
        turns = [
            (picks[:at].count(pick) + 0.5) / picks.count(pick) for at, pick in enumerate(picks)
        ]
        return [safe[picks[at]] for at in np.argsort(turns, kind="stable")]
