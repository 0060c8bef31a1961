"""What is declared with each key of a world."""

import enum
import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

FROM_MODEL = math.nan
"""As a default, it stands for the model's own value."""


class Scale(enum.Enum):
    """A size of the robot. A range in multiples of one suits a small arm and a humanoid alike."""

    TORQUE = enum.auto()
    """N m: the joint's torque limit."""
    INVERSE_TORQUE = enum.auto()
    """1/(N m): the reciprocal of that limit."""
    SPEED = enum.auto()
    """rad/s: the joint's speed limit."""
    INERTIA = enum.auto()
    """kg m^2: the inertia about the joint."""
    MASS = enum.auto()
    """kg: the body's mass at the low end, and that of its whole subtree at the high end."""
    RADIUS = enum.auto()
    """m: the body's radius of gyration."""


class FitRange(NamedTuple):
    """Where a fit searches unless the user gives a range."""

    low: float
    high: float
    scale: Scale | None = None
    """The ends are multiples of this size. Unset: they are in the key's unit."""


class Size(NamedTuple):
    """An amount of a key, such as a standard deviation."""

    amount: float
    scale: Scale | None = None
    """The amount is a multiple of this size. Unset: it is in the key's unit."""


class InTwin(enum.Enum):
    """Whether a digital twin simulates a key that is not random."""

    KNOWN = enum.auto()
    UNKNOWN = enum.auto()
    """It depends on a place or a start that the twin does not know, or only degrades a reading."""
    CUT_OUT = enum.auto()
    """It decides when motors lose power. A twin would go limp at a different time."""
    PAYLOAD = enum.auto()
    """It is known unless the world adds its payload later, at `payload_time`."""


@dataclass(frozen=True)
class Quantity:
    """All that the package knows about a key, apart from the code that simulates it.

    Sampling, fitting, the twin, envelopes and exports read this declaration.
    """

    unit: str
    default: float = 0.0
    """The value in a world that does not state the key."""
    low: float = 0.0
    """The physical bounds are `low` and `high`. A world outside them is refused."""
    high: float = math.inf
    _: KW_ONLY
    random: bool = False
    """Its effect is drawn anew in each run or tick, so no replay or twin can reproduce it."""
    twin: InTwin = InTwin.KNOWN
    fit: FitRange | None = None
    """Unset: the user has to give a range."""
    tolerance: Size | None = None
    """The standard deviation of a well-kept robot about its model: plausible, and not measured.

    A fit that leaves the key out allows for that much in its intervals. Unset: for none.
    """
    fitted_as: str = ""
    """A key that stands for this one too, wherever it is fitted."""
    least_width: Size | None = None
    """The least half-width of a range to train on, however well a fit knows the value."""
    not_fitted_because: str = ""
    """Why no log can identify it, if none can."""
    needs: tuple[str, ...] = ()
    """It has no effect without one of these keys. `battery.` stands for any key of that group."""
    needs_floating_base: bool = False
    model_field: str = ""
    """The `mjModel` field with the model's own value, from which a fit starts.

    The simulator writes a joint's key into its `dof_` field with no further code.
    """
    noise_on: str = ""
    """The signal of `RobotState` that gets white noise with this standard deviation."""
    bias_on: str = ""
    """The signal of `RobotState` to which the value is added."""
    stiffens: bool = False
    """It may make a joint too stiff for an explicit integrator."""
    in_actuator_net: bool = False
    """It acts between a logged command and a logged torque, so an actuator network learns it."""

    @property
    def bounds_text(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip()
