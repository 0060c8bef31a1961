"""Searches for moves, checks their sequence in fresh worlds, and measures it once more."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.sysid.experiments.explore.design import Aim, CandidateMoves, Move
from simreal_deploy.sysid.experiments.explore.space import ExperimentSpace

ROUNDS = 6  # at an effort of 1
SEARCH_DRAWS = 3  # of the world, for each measurement of a move
ATTEMPTS = 6
_SEARCHING, _CHECKING = 0.75, 0.85  # the fractions of the work at which these stages end


class FisherInformation(Protocol):
    """Gives (parameters, parameters) matrices, over fractions of the search ranges."""

    def of_moves(self, logs: Sequence[Log]) -> list[Floats | None]:
        """For each log of one move, the information in an experiment that only repeats it."""

    def of_whole(self, logs: Sequence[Log]) -> Floats:
        """The mean information in these logs of whole experiments."""


class Unsafe(SimrealError):
    """No motion was found that stays up and within the limits."""


class SearchSettings(NamedTuple):
    slots: int
    """The number of moves in the motion."""
    draws: int = 16
    """The number of draws of the world in which the whole motion has to be safe."""
    rounds: int = ROUNDS
    seed: int = 0


class Explored(NamedTuple):
    motion: Floats
    """(slots, size) a point of the unit box for each move."""
    variances: Floats
    """(parameters,) the Cramer-Rao bound, in squared fractions of the ranges."""
    usual: Floats | None
    """The same for the baseline motion, or None if no run of that was completed."""
    notes: list[str]


def explore(
    space: ExperimentSpace,
    information: FisherInformation,
    criterion: Aim,
    settings: SearchSettings,
    progress: Progress = no_progress,
) -> Explored:
    """The safe motion that minimises the criterion. Raises `Unsafe` if there is none."""
    candidates = CandidateMoves(criterion, space.size, settings.seed)
    problems = ["nothing of it could be fitted"]

    def measure(points: Floats, number: int) -> list[Floats | None]:
        seeds = [(settings.seed, number, 1 + draw) for draw in range(SEARCH_DRAWS)]
        mishaps = space.mishaps(points[:, None], seeds)
        problems.extend(own[0].text for own in mishaps if own)
        safe = [at for at, own in enumerate(mishaps) if not own]
        logs = space.logs(points[safe, None], settings.seed + number) if safe else []
        completed = {at: log for at, log in zip(safe, logs, strict=True) if log is not None}
        found = dict(zip(completed, information.of_moves(list(completed.values())), strict=True))
        return [found.get(at) for at in range(len(points))]

    vetted: set[Move] = set()

    def best_vetted() -> list[Move]:
        """The search favours what is nearly unsafe, so each winner is tried in more draws.

        A move is played twice in a row, as an oscillation of the gait may take seconds to grow.
        """
        seeds = [
            (settings.seed, settings.rounds + ATTEMPTS, 1 + draw) for draw in range(settings.draws)
        ]
        while new := [m for m in dict.fromkeys(candidates.best(settings.slots)) if m not in vetted]:
            vetted.update(new)
            found = space.mishaps(np.array([[move.point] * 2 for move in new]), seeds)
            for move, own in zip(new, found, strict=True):
                if own:
                    problems.append(own[0].text)
                    candidates.ban(move)
        return candidates.best(settings.slots)

    for number in range(settings.rounds):
        progress(_SEARCHING * number / settings.rounds, f"trying moves, round {number + 1}")
        candidates.grow(measure, settings.slots)
    notes = []
    for attempt in range(ATTEMPTS):
        progress(_SEARCHING, f"checking it in {settings.draws} worlds")
        if not (moves := best_vetted()):
            break
        motion = np.array([move.point for move in moves])
        seeds = [
            (settings.seed, settings.rounds + attempt, 1 + draw) for draw in range(settings.draws)
        ]
        if mishaps := space.mishaps(motion[None], seeds)[0]:
            problems.append(mishaps[0].text)
            notes.append(
                f"refused a sequence, as in its move {mishaps[0].slot + 1}: {problems[-1]}"
            )
            for mishap in mishaps:
                candidates.ban(moves[mishap.slot])
            continue
        # The search's own estimates are biased by selection, so the result is measured anew.
        progress(_CHECKING, "measuring it afresh")
        fresh = settings.seed + settings.rounds + attempt
        if (log := space.logs(motion[None], fresh)[0]) is None:
            problems.append("it went wrong in the central world")
            continue
        variances = criterion.variances(information.of_whole([log]))
        progress((1 + _CHECKING) / 2, f"measuring {space.usual_name} motion")
        logs = space.usual_logs(settings.slots, fresh)
        notes += [
            f"tried {candidates.tried} moves, of which {candidates.unsafe} were not safe",
            f"no fall, fault or lasting clamp in {settings.draws} fresh draws of the world",
        ]
        return Explored(
            motion,
            variances,
            criterion.variances(information.of_whole(logs)) if logs else None,
            notes,
        )
    raise Unsafe(
        f"found no motion that is safe in every draw of the world, so nothing was written (the "
        f"last problem: {problems[-1]}); narrow --world, raise --hold or lower --share"
    )
