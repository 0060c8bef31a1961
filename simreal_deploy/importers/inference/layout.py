"""Finds the history in one input of the network: which columns are older copies of which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.matching import ColumnMatch
from simreal_deploy.importers.inference.regression import (
    RELATIVE_TOLERANCE,
    LinearFit,
    is_constant,
    magnitude,
)


class ColumnBlock(NamedTuple):
    """`width` columns from `start` on, repeated for each of `ages`, the least of which is 0."""

    start: int
    width: int
    ages: tuple[int, ...] = (0,)

    def slot(self, age: int) -> range:
        first = self.start + self.ages.index(age) * self.width
        return range(first, first + self.width)

    @property
    def stop(self) -> int:
        return self.start + self.width * len(self.ages)


def find_blocks(
    observation: Floats, fits: Sequence[ColumnMatch | None], where: slice
) -> list[ColumnBlock]:
    """Covers the columns. A history by frames is one block, and one by terms a block a term."""
    search = _LayoutSearch(observation, fits)
    return min(
        (search.cover(where, patterns) for patterns in search.families(where)),
        key=lambda blocks: sum(block.width for block in blocks),
    )


class _LayoutSearch:
    def __init__(self, observation: Floats, fits: Sequence[ColumnMatch | None]) -> None:
        self._observation = observation
        self._fits = fits
        self._constant = is_constant(observation)

    def families(self, where: slice) -> list[list[tuple[int, ...]]]:
        """Patterns of ages that one `history` can hold together."""
        ages = defaultdict(list)
        for fit in filter(None, self._fits[where]):
            ages[fit.signal].append(fit.age)
        patterns = Counter(tuple(age - min(own) for age in own) for own in ages.values())
        lengths = range(2, max([10, *map(len, patterns)]) + 1)
        families = [[tuple(range(count))[::step] for count in lengths] for step in (-1, 1)]
        common = [pattern for pattern, _ in patterns.most_common(3)]
        return families + [[each] for each in common if len(set(each)) == len(each) > 1]

    def cover(self, where: slice, patterns: list[tuple[int, ...]]) -> list[ColumnBlock]:
        blocks: list[ColumnBlock] = []
        start = where.start
        while start < where.stop:
            block = self._largest(start, where.stop, patterns)
            start = block.stop
            if blocks and len(block.ages) == len(blocks[-1].ages) == 1:
                block = ColumnBlock(blocks[-1].start, blocks.pop().width + 1)
            blocks.append(block)
        return blocks

    def _largest(self, start: int, stop: int, patterns: list[tuple[int, ...]]) -> ColumnBlock:
        best = ColumnBlock(start, 1)
        for width in range(1, (stop - start) // 2 + 1):
            first = self._fits[start]
            second = self._fits[start + width]
            if (first and first.signal) != (second and second.signal):
                continue
            for ages in patterns:  # the shortest first, and a longer one contains it
                block = ColumnBlock(start, width, ages)
                if block.stop > stop or not self._repeats(block):
                    break
                if block.stop > best.stop and not self._constant[start : block.stop].all():
                    best = block
        return best

    def _repeats(self, block: ColumnBlock) -> bool:
        return all(
            self._is_copy(old, new, age)
            for age in block.ages
            if age
            for old, new in zip(block.slot(age), block.slot(0), strict=True)
        )

    def _is_copy(self, old: int, new: int, age: int) -> bool:
        older = self._fits[old]
        newer = self._fits[new]
        if older and newer:
            return older.signal == newer.signal and older.age == newer.age + age
        if older or newer or age > len(self._observation) // 2:
            return False
        y, x = self._observation[age:, old], self._observation[:-age, new]
        if self._constant[new]:  # under a fill of zeros, a constant's copy begins when it is due
            due = is_constant(y) and y[0] == x[0] and self._observation[age - 1, old] == 0
            return bool(self._constant[old] or due)
        line = LinearFit.through(x, y)
        return (
            line is not None and line.slope > 0 and line.noise <= RELATIVE_TOLERANCE * magnitude(y)
        )
