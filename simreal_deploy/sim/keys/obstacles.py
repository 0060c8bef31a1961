"""The keys of `stairs` and `boxes`. Both surround the start, so that any command meets them."""

from typing import Annotated, Any

from simreal_deploy.common.distribution import Value
from simreal_deploy.sim.keys.group import Group
from simreal_deploy.sim.quantity import Quantity


def _placed(unit: str, default: float, low: float, high: float, **traits: Any) -> Quantity:
    unseen = "a log does not say where the obstacles were"
    traits |= {"random": True, "not_fitted_because": unseen, "needs_floating_base": True}
    return Quantity(unit, default, low, high, **traits)


_STAIRS = ("stairs.rise",)
_BOXES = ("boxes.height",)


class StairsWorld(Group):
    """A square ring of stairs, which go up to a landing and down again."""

    rise: Annotated[Value | None, _placed("m", 0.0, 0.0, 1.0)] = None
    """Of each step."""
    run: Annotated[Value | None, _placed("m", 0.3, 0.05, 5.0, needs=_STAIRS)] = None
    """The depth of each tread."""
    steps: Annotated[Value | None, _placed("", 5.0, 1.0, 20.0, needs=_STAIRS)] = None
    """Up, and as many down. It is rounded."""
    distance: Annotated[Value | None, _placed("m", 1.5, 0.1, 50.0, needs=_STAIRS)] = None
    """From the start to the first step, along x or y."""
    landing: Annotated[Value | None, _placed("m", 1.5, 0.05, 50.0, needs=_STAIRS)] = None
    """The depth of the top."""


class BoxesWorld(Group):
    """Fixed boxes, each at a random place and heading."""

    height: Annotated[Value | None, _placed("m", 0.0, 0.0, 3.0)] = None
    size: Annotated[Value | None, _placed("m", 0.5, 0.01, 5.0, needs=_BOXES)] = None
    """The side of each one's square top."""
    count: Annotated[Value | None, _placed("", 60.0, 0.0, 200.0, needs=_BOXES)] = None
    """It is rounded."""
    distance: Annotated[Value | None, _placed("m", 1.0, 0.1, 50.0, needs=_BOXES)] = None
    """About the start, which is left clear."""
    spread: Annotated[Value | None, _placed("m", 3.0, 0.0, 50.0, needs=_BOXES)] = None
    """The width of the ring over which their centres are scattered."""
