"""What a user may choose about an excitation."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from simreal_deploy.common.schema import NotNegative, Number, Positive, Section

Signal = Literal["chirp", "multisine", "steps"]
SIGNAL_TIME = 8.0  # s of each signal, where no duration is given
MIN_SIGNAL_TIME = 2.0  # s: any less would be all fade
TICKS_A_CYCLE = 5  # with fewer, a sine of held targets is mostly its corners


class ExcitationSettings(Section):
    """Tables go by joint name or pattern, and a later entry overrides an earlier one."""

    signals: list[Signal] = Field(default=["chirp", "multisine", "steps"], min_length=1)
    """Played one after another."""
    joints: list[str] = Field(default=[".*"], min_length=1)
    """The joints that move. The others are held."""
    amplitude: dict[str, Positive] = Field(default_factory=dict)
    """rad or m: the most that a target departs from the centre."""
    centre: dict[str, Number] = Field(default_factory=dict)
    """rad or m. Unset: the model's resting pose, moved away from the ends of the ranges."""
    kp: dict[str, Positive] = Field(default_factory=dict)
    """Unset: the model's, the robot file's, or derived from inertia; so is `kd`."""
    kd: dict[str, NotNegative] = Field(default_factory=dict)
    frequencies: tuple[Positive, Positive] = (0.2, 6.0)
    """Hz, lowest and highest."""
    duration: Annotated[Positive, Field(le=600)] | None = None
    """s of all the signals together."""
    rate: Annotated[Positive, Field(ge=10, le=1000)] = 50.0
    """Targets a second."""
    share: Annotated[Positive, Field(le=0.9)] = 0.5
    """The fraction to use of each speed limit, and of the torque that gravity leaves."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Draws the phases and the steps."""

    @property
    def signal_time(self) -> float:
        return self.duration / len(self.signals) if self.duration else SIGNAL_TIME

    @model_validator(mode="after")
    def _playable(self) -> "ExcitationSettings":
        low, high = self.frequencies
        if low > high:
            raise ValueError(f"frequencies: {low:g} is above {high:g}; put the lower one first")
        if high * TICKS_A_CYCLE > self.rate and set(self.signals) != {"steps"}:
            remedy = f"lower it, or raise the rate to {high * TICKS_A_CYCLE:g}"
            raise ValueError(f"frequencies: {high:g} Hz is too fast for {self.rate:g} Hz; {remedy}")
        if self.signal_time < MIN_SIGNAL_TIME:
            least = MIN_SIGNAL_TIME * len(self.signals)
            raise ValueError(f"duration: is too short for these signals; give at least {least:g}")
        return self
