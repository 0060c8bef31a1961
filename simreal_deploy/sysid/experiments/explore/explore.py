"""Searches for moves, checks their sequence in fresh worlds, and measures it once more."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.sysid.experiments.explore.design import Aim, Library, Move
from simreal_deploy.sysid.experiments.explore.space import ExperimentSpace

ROUNDS = 6  # at an effort of 1
SEARCH_DRAWS = 3  # of the world, for each measurement of a move
ATTEMPTS = 6
_SEARCHING, _CHECKING = 0.75, 0.85  # of the time


class FisherInformation(Protocol):
    def of_moves(self, logs: Sequence[Log]) -> list[Floats | None]: ...

    def of_whole(self, logs: Sequence[Log]) -> Floats: ...


class Unsafe(SimrealError):
    """No motion was found that stays up and within the limits."""


class SearchSettings(NamedTuple):
    slots: int
    draws: int = 16
    """Of the world, which the whole motion has to get through."""
    rounds: int = ROUNDS
    seed: int = 0


class Explored(NamedTuple):
    motion: Floats
    """(slots, size)."""
    variances: Floats
    """Of each parameter, in squared shares of its range."""
    usual: Floats | None
    """The same without exploring; None if none of those motions got through."""
    notes: list[str]


def explore(
    course: ExperimentSpace,
    gauge: FisherInformation,
    aim: Aim,
    plan: SearchSettings,
    show: Callable[[float, str], None],
) -> Explored:
    library = Library(aim, course.size, plan.seed)
    trouble = ["nothing of it could be fitted"]

    def measure(points: Floats, number: int) -> list[Floats | None]:
        seeds = [(plan.seed, number, 1 + draw) for draw in range(SEARCH_DRAWS)]
        mishaps = course.mishaps(points[:, None], seeds)
        trouble.extend(own[0].text for own in mishaps if own)
        safe = [at for at, own in enumerate(mishaps) if not own]
        logs = course.logs(points[safe, None], plan.seed + number) if safe else []
        whole = {at: log for at, log in zip(safe, logs, strict=True) if log is not None}
        found = dict(zip(whole, gauge.of_moves(list(whole.values())), strict=True))
        return [found.get(at) for at in range(len(points))]

    vetted: set[Move] = set()

    def best_vetted() -> list[Move]:
        """The search favours what is nearly unsafe, so each winner is tried in more draws.

        It plays twice in a row, as a gait that it rocks may take seconds to swing up.
        """
        seeds = [(plan.seed, plan.rounds + ATTEMPTS, 1 + draw) for draw in range(plan.draws)]
        while new := [m for m in dict.fromkeys(library.best(plan.slots)) if m not in vetted]:
            vetted.update(new)
            found = course.mishaps(np.array([[move.point] * 2 for move in new]), seeds)
            for move, own in zip(new, found, strict=True):
                if own:
                    trouble.append(own[0].text)
                    library.ban(move)
        return library.best(plan.slots)

    for number in range(plan.rounds):
        show(_SEARCHING * number / plan.rounds, f"trying moves, round {number + 1}")
        library.grow(measure, plan.slots)
    notes = []
    for attempt in range(ATTEMPTS):
        show(_SEARCHING, f"checking it in {plan.draws} worlds")
        if not (moves := best_vetted()):
            break
        motion = np.array([move.point for move in moves])
        seeds = [(plan.seed, plan.rounds + attempt, 1 + draw) for draw in range(plan.draws)]
        if mishaps := course.mishaps(motion[None], seeds)[0]:
            trouble.append(mishaps[0].text)
            notes.append(f"refused a sequence, as in its move {mishaps[0].slot + 1}: {trouble[-1]}")
            for mishap in mishaps:
                library.ban(moves[mishap.slot])
            continue
        # The search's own figures are those of its winners, and so too good.
        show(_CHECKING, "measuring it afresh")
        fresh = plan.seed + plan.rounds + attempt
        if (log := course.logs(motion[None], fresh)[0]) is None:
            trouble.append("it went wrong in the central world")
            continue
        variances = aim.variances(gauge.of_whole([log]))
        show((1 + _CHECKING) / 2, f"measuring {course.usual_name} motion")
        logs = course.usual_logs(plan.slots, fresh)
        notes += [
            f"tried {library.tried} moves, of which {library.unsafe} were not safe",
            f"no fall, fault or lasting clamp in {plan.draws} fresh draws of the world",
        ]
        return Explored(
            motion, variances, aim.variances(gauge.of_whole(logs)) if logs else None, notes
        )
    raise Unsafe(
        f"found no motion that is safe in every draw of the world, so nothing was written (the "
        f"last trouble: {trouble[-1]}); narrow --world, raise --hold or lower --share"
    )
