"""A serial driver's entry under `drivers` in the robot file."""

from typing import Annotated

from pydantic import Field

from simreal_deploy.common.schema import NotNegative, Positive, Section

PORT_VARIABLE = "SIMREAL_PORT"
CALIBRATION_VARIABLE = "SIMREAL_LEROBOT_CALIBRATION"

Whole = Annotated[int, Field(strict=True, ge=0)]
MAX_WATCHDOG = 2.54  # s


class Tuning(Section):
    """In force until the servo loses power. Unset: as the servo has it."""

    p_gain: Annotated[Whole, Field(gt=0)] | None = None
    """In the servo's own units, as are the next two."""
    i_gain: Whole | None = None
    d_gain: Whole | None = None
    torque_limit: Annotated[Positive, Field(le=1)] | None = None
    """Fraction of the full duty cycle. A lower limit that is stored in the servo stays."""


class SerialBusSettings(Section):
    port: str | None = None
    """Unset: SIMREAL_PORT. The file comes first, so that no variable can divert an emulation."""
    baud: Annotated[Whole, Field(ge=9600, le=4_500_000)] = 1_000_000
    return_delay: Annotated[NotNegative, Field(le=0.001)] = 0.0
    """s that a servo waits before it answers."""
    ids: dict[str, Whole] = Field(default_factory=dict)
    """By joint. Unset: the calibration file's, or else 1, 2, ... along `motor_order`."""
    lerobot_calibration: str | None = None
    """LeRobot's file, relative to the robot file. Unset: SIMREAL_LEROBOT_CALIBRATION, or none."""
    anchor_low: list[str] = Field(default_factory=list)
    """Joints, such as a gripper, whose recorded range begins where the model's does."""
    full_turn: list[str] = Field(default_factory=list)
    """Joints that LeRobot did not sweep but gave a whole turn, though the model's range is less."""
    models: list[Whole] = Field(default_factory=list)
    """The model numbers to accept. Unset: those whose table the driver knows."""
    servos: dict[str, Tuning] = Field(default_factory=dict)
    """By joint name or pattern. A later pattern overrides an earlier one, and a name any."""


class DynamixelSettings(SerialBusSettings):
    return_delay: Annotated[NotNegative, Field(le=0.001)] = 0.0005
    """s that a servo waits before it answers. Unset: as it leaves the factory."""
    watchdog: Annotated[Positive, Field(le=MAX_WATCHDOG)] | None = None
    """s of silence after which a servo stops. Unset: what the guard allows the servo process."""
