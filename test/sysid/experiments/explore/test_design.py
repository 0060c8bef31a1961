import numpy as np
import pytest

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.sysid.experiments.explore.design import Aim, CandidateMoves
from simreal_deploy.sysid.experiments.explore.explore import SearchSettings, explore
from simreal_deploy.sysid.experiments.explore.space import Mishap

BOTH = Aim(np.array([True, True]))


def test_the_parameter_that_shows_least_gets_most_of_the_time():
    # 1 / (9 x) + 1 / (1 - x) is least at x = 1/4. By tr(F), the first would get all.
    assert sorted(BOTH.choose(np.array([np.diag([9e6, 0]), np.diag([0, 1e6])]), 4)) == [0, 1, 1, 1]


def test_a_parameter_that_is_not_aimed_at_counts_where_it_can_pass_for_one_that_is():
    alike = np.full((2, 2), 1e6)
    apart = np.diag([1e3, 1.0])
    other = np.diag([0, 1e9])
    assert Aim(np.array([True, False])).choose(np.array([alike, apart, other]), 1) == [1]


def test_a_lucky_measurement_does_not_win():
    candidates = CandidateMoves(BOTH, 1, seed=0)

    def measure(points, number):
        luck = (number == 0) * (np.arange(len(points)) == points.argmin())
        return [1e4 * (p[0] + 1.5 * own) * np.eye(2) for p, own in zip(points, luck, strict=True)]

    candidates.grow(measure, 2)
    assert candidates.best(2)[0].point[0] < 0.1
    for _ in range(3):
        candidates.grow(measure, 2)
    assert candidates.best(2)[0].point[0] > 0.9


class Cliff:
    """A move is a speed, and the faster the more it tells. Whole motions fall sooner than moves."""

    size = 1
    usual_name = "random"

    def __init__(self, alone, whole):
        self.limits = (alone, whole)
        self.seeds = ([], [])

    def logs(self, motions, seed):
        return list(motions.mean(axis=(1, 2)))

    def usual_logs(self, slots, seed):
        return [0.1]

    def mishaps(self, motions, seeds):
        self.seeds[motions.shape[1] > 2].extend(seeds)
        limit = self.limits[motions.shape[1] > 2]
        return [[Mishap(at, "it fell") for at in np.flatnonzero(own > limit)] for own in motions]

    def of_moves(self, logs):
        return [1e4 * speed * np.eye(2) for speed in logs]

    def of_whole(self, logs):
        return self.of_moves(logs)[0]


def explored(cliff):
    return explore(cliff, cliff, BOTH, SearchSettings(slots=3, rounds=2), lambda *_: None)


def test_it_goes_as_far_as_is_safe_and_checks_in_worlds_that_it_has_not_seen():
    found = explored(cliff := Cliff(0.7, 0.7))
    assert 0.6 < found.motion.min() <= found.motion.max() <= 0.7
    assert (found.variances < found.usual / 5).all()
    alone, whole = map(set, cliff.seeds)
    assert len(whole - alone) == 16


def test_winners_that_fall_in_few_worlds_are_found_before_the_whole_is_tried():
    class Rare(Cliff):
        def mishaps(self, motions, seeds):
            self.limits = (0.4, 0.4) if len(seeds) > 3 else (1.0, 1.0)
            return super().mishaps(motions, seeds)

    found = explored(Rare(0, 0))
    assert found.motion.max() <= 0.4
    assert not any("refused" in note for note in found.notes)


def test_a_winner_that_falls_gives_way_to_the_next():
    best = explored(Cliff(0.7, 0.7)).motion.max()
    found = explored(Cliff(0.7, best - 1e-9))
    assert found.motion.max() < best
    assert "refused a sequence, as in its move 1: it fell" in found.notes


@pytest.mark.parametrize("limits", [(0.7, -1), (-1, -1)])
def test_with_nothing_safe_it_refuses(limits):
    with pytest.raises(SimrealError, match=r"nothing was written.*it fell"):
        explored(Cliff(*limits))
