"""What is kept of one rollout."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True, slots=True)
class Stretch:
    """The part of an episode for which one command held."""

    start: float
    """s after the policy's start."""
    command: list[float]
    """The operator's. In a first run the policy is given, and judged by, a fraction of it."""
    mean_velocity: list[float]
    """vx and vy in m/s and wz in rad/s, in the root body's frame, once it is under way."""
    velocity_error: float | None
    """m/s between the mean velocity and the commanded one, in the plane."""
    turn_error: float | None
    """rad/s, likewise."""
    goal_error: float | None
    """m from the end effector to the goal, at the end."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Episode:
    """A measure is None where the policy, robot or world has no such thing."""

    index: int
    fell: bool
    """It failed, for whatever `cause`."""
    cause: str | None
    detail: str | None
    fell_in: str | None = None
    """`stand`, `run` or `stop`."""
    duration: float
    """s for which the policy ran."""
    command: list[float]
    mean_velocity: list[float]
    """These two are of the last stretch. The three errors are means over the stretches."""
    velocity_error: float | None
    turn_error: float | None
    goal_error: float | None
    tracking_error: float | None = None
    """rad between the joints and the policy's reference motion, as a root mean square."""
    stretches: list[Stretch] = field(default_factory=list)
    peak_torque: list[float]
    """N m or N, by joint, as the motors reckon it."""
    torque_margin: float | None
    """The least fraction of its torque limit that any joint had left."""
    clamps: dict[str, float]
    """By kind of limit, the fraction of the ticks at which it held back its most clamped joint."""
    mean_power: float
    """W."""
    peak_power: float
    peak_temperature: float | None
    """Degrees Celsius."""
    parameters: dict[str, list[float]]
    """What each of the world's distributions gave, for each joint or body that it covers."""
    switch_time: float | None = None
    """s at which another policy took over, if a switch was rehearsed and made."""
    switch_refusal: str | None = None
    """Why it was not made."""
