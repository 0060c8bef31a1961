"""A-optimal design: chooses the moves that together leave the least variance in the parameters.

Fisher information is additive over a log. Each short move is therefore simulated alone, and a
sequence of n moves is scored without a simulation, as F = (F_1 + ... + F_n) / n. Here F_i is the
information in a log of full length that repeats move i. A search over whole sequences would have
to simulate each of them.

Parameters are in fractions of their search ranges, so F is (parameters, parameters) with no unit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR

FIRST_MOVES = 24  # drawn at random in the first round
RANDOM_MOVES = 3  # drawn at random in each later round
MUTATED_MOVES = 9  # drawn near the best moves
REPEATED_MOVES = 4  # of the best moves, which are measured again
MUTATION = 0.2  # the standard deviation of a mutation, in the unit box
SHRINKAGE = 1.0  # the weight of the first round's mean in a move's estimate, in measurements

Measure = Callable[[Floats, int], Sequence[Floats | None]]
"""Takes (moves, size) points in the unit box and a round's number, and gives each move's F_i.
It gives None for a move that is not safe."""


class Aim(NamedTuple):
    """The A-optimality criterion, over the parameters of interest."""

    chosen: Flags
    """(parameters,) those of interest. The others are nuisance parameters: they are fitted too,
    and count only for the uncertainty that they add to these."""

    def variances(self, information: Floats) -> Floats:
        """(..., parameters) the Bayesian Cramer-Rao bound, diag((F + PRIOR I)^-1)."""
        inverse = np.linalg.inv(information + PRIOR * np.eye(len(self.chosen)))
        return np.asarray(np.diagonal(inverse, axis1=-2, axis2=-1))

    def cost(self, information: Floats) -> Floats:
        """The sum of the chosen variances. Unlike tr(F), it needs every parameter to be known."""
        return np.asarray(self.variances(information)[..., self.chosen].sum(axis=-1))

    def choose(self, informations: Floats, slots: int) -> list[int]:
        """The index of a move for each slot, from (moves, parameters, parameters) information.

        It is an exchange algorithm: greedy selection, then two passes of the best replacement.
        """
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
    """(size,) in the unit box."""
    total: Floats
    """(parameters, parameters) the sum of its `count` measurements of F_i."""
    count: int = 1
    safe: bool = True


class CandidateMoves:
    """Every move that has been measured. An evolutionary search adds to them in rounds."""

    def __init__(self, criterion: Aim, size: int, seed: int) -> None:
        self.criterion = criterion
        self._size = size
        self._random = np.random.default_rng(seed)
        self.moves: list[Move] = []
        self.tried = 0
        self.unsafe = 0
        self._rounds = 0
        self._prior_mean = np.zeros((len(criterion.chosen),) * 2)

    def grow(self, measure: Measure, slots: int) -> None:
        """Run one round. The best moves are measured anew, so that a lucky one does not win."""
        best = self.best(slots)
        repeated = sorted(dict.fromkeys(best), key=lambda move: move.count)[:REPEATED_MOVES]
        points = self._random.random((RANDOM_MOVES if best else FIRST_MOVES, self._size))
        if best:
            parents = np.array([best[at].point for at in self._random.choice(slots, MUTATED_MOVES)])
            mutated = np.clip(self._random.normal(parents, MUTATION), 0.0, 1.0)
            points = np.vstack([points, mutated])
        found = measure(np.vstack([points, *(move.point for move in repeated)]), self._rounds)
        new = [
            Move(p, information)
            for p, information in zip(points, found, strict=False)
            if information is not None
        ]
        if new and not self.moves:
            self._prior_mean = np.mean([move.total for move in new], axis=0)
        self.moves += new
        self.tried += len(points)
        self.unsafe += len(points) - len(new)
        for move, information in zip(repeated, found[len(points) :], strict=True):
            if information is None:
                self.ban(move)
            else:
                move.total = move.total + information
                move.count += 1
        self._rounds += 1

    def ban(self, move: Move) -> None:
        if move.safe:
            self.unsafe += 1
        move.safe = False

    def best(self, slots: int) -> list[Move]:
        """The best sequence, which is empty if no move is safe.

        Each F_i is shrunk towards the first round's mean, as few measurements of it are noisy.
        Repeats of a move are spread out, since a fit may use only part of a log.
        """
        if not (safe := [move for move in self.moves if move.safe]):
            return []
        means = [
            (move.total + SHRINKAGE * self._prior_mean) / (move.count + SHRINKAGE) for move in safe
        ]
        picks = self.criterion.choose(np.array(means), slots)
        turns = [
            (picks[:at].count(pick) + 0.5) / picks.count(pick) for at, pick in enumerate(picks)
        ]
        return [safe[picks[at]] for at in np.argsort(turns, kind="stable")]
