"""What all observation terms have in common."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import Section
from simreal_deploy.policy.columns import Numbers, Ranges
from simreal_deploy.policy.signals import Columns, Signals

Ticks = Annotated[int, Field(ge=0, le=1000)]
MAX_SIZE = 50_000


def _small(size: int) -> int:
    if size > MAX_SIZE:
        raise ValueError(f"is over the limit of {MAX_SIZE}; describe a camera under `images`")
    return size


Size = Annotated[int, Field(ge=1), AfterValidator(_small)]


class Term(Section):
    """Its value is `scale * clip(signal + offset)`."""

    term: str
    select: list[str | int] | None = Field(default=None, min_length=1)
    """Some of the signal's columns, by name or place, in the order wanted. Unset: all."""
    offset: Numbers | None = None
    clip: Ranges | None = None
    scale: Numbers | None = None
    clip_after_scale: bool = False
    """Makes it `clip(scale * (signal + offset))`."""
    history: Annotated[Ticks, Field(ge=1)] | None = None
    """Ticks of it that are observed. Unset: as the observation's `history` says."""
    lag: Ticks = 0
    """With lag 1 and history 2, tick 5 observes ticks 3 and 4."""

    @abstractmethod
    def signal(self, signals: Signals) -> Columns:
        """Find or set aside the term's columns."""

    def columns(self, signals: Signals) -> Columns:
        index, names, origin = self.signal(signals)
        if self.select is None:
            return Columns(index, names, origin)
        places = []
        for column in self.select:
            if isinstance(column, int) and 0 <= column < len(names):
                places.append(column)
            elif isinstance(column, str) and column in names:
                places.append(names.index(column))
            else:
                raise InputError(unknown("column", column, names), field="select")
        origins = np.broadcast_to(origin, index.shape)[places]
        return Columns(index[places], [names[place] for place in places], origins)
