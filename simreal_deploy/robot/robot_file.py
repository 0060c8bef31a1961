"""The format of robot.yaml."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from simreal_deploy.common.errors import located
from simreal_deploy.common.names import matching, weakest_first
from simreal_deploy.common.schema import NotNegative, Number, Positive, Range, Section, SectionType

Tilt = Annotated[Positive, Field(le=round(math.pi, 4))]


def merged(
    blank: SectionType, table: Mapping[str, SectionType], names: Sequence[str], field: str
) -> list[SectionType]:
    """Each joint's settings, from a table by name or pattern."""
    joints = [blank] * len(names)
    for pattern in weakest_first(table, names):
        update = table[pattern].model_dump(exclude_none=True)
        with located(field=field):
            for index in matching(pattern, names):
                joints[index] = joints[index].model_copy(update=update)
    return joints


class Imu(Section):
    site: str | None = None
    """The model's site or body with the IMU's place and axes. Unset: the root body's frame."""
    topic: str | None = None
    """A sensor_msgs/Imu topic to read on hardware. Unset: the driver's own IMU."""
    mounting: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw of that topic's sensor in the site's frame, rad."""
    max_age: Positive = 0.05
    """s after which that topic's last message is too old."""


class Odom(Section):
    topic: str | None = None
    """A nav_msgs/Odometry topic to read on hardware. Unset: the estimate."""
    max_age: Positive = 0.2
    """s after which that topic's last message is too old."""
    estimate: bool | None = None
    """From the IMU and the legs, even in simulation; or never. Unset: where nothing measures it."""
    feet: list[str] | None = None
    """The bodies that the robot stands on, by name or pattern. Unset: found in the model."""


class CameraSettings(Section):
    topic: str | None = None
    """An Image or CompressedImage topic. Unset: the bundle's."""
    camera_info: str | None = None
    """Unset: `camera_info` beside that topic."""
    upside_down: bool = False
    """It is mounted turned by half a turn, against training's."""
    rectified: bool | None = None
    """Its images are undistorted already. Unset: if the topic has `rect` in its name."""
    depth_unit: Annotated[Number, Field(ge=1e-6, le=1e3)] | None = None
    """m of a pixel that reads 1. Unset: 0.001 for integers, 1 for floats."""
    clock: Literal["stamp", "arrival"] = "stamp"
    """What tells an image's age. `arrival` is for a camera whose clock is not this computer's."""


class Calibration(Section):
    zero: Number = 0.0
    """What the motor reads when the model's joint is at zero, in the motor's rad or m."""
    direction: Literal[1, -1] = 1
    """-1 if the motor counts against the model's joint."""


class JointSettings(Section):
    range: Range | None = None
    """rad or m. Unset: the model's."""
    pose_tolerance: NotNegative | None = None
    """rad or m by which it may be outside its range at a start. Unset: the guard's."""
    max_torque: Positive | None = None
    """N m or N. Unset: the model's."""
    max_speed: Positive | None = None
    """rad/s or m/s. Unset: a URDF's, or none."""
    max_temperature: Number | None = None
    """Degrees Celsius. Unset: 80."""
    safe_kp: NotNegative | None = None
    """Stiffness of the safe state `hold`. Unset: the last one in use."""
    safe_kd: NotNegative | None = None
    """Damping of either safe state. Unset: the last one in use."""
    stand_kp: NotNegative | None = None
    """Stiffness with which a quadruped rises and lies down. Unset: from its weight."""
    stand_kd: NotNegative | None = None
    """Damping, likewise."""
    armature: NotNegative | None = None
    """kg m^2 or kg of the rotor, at the joint. Unset: the model's."""
    damping: NotNegative | None = None
    """N m s/rad or N s/m of the joint itself, beside the motor's kd. Unset: the model's."""
    transmission: Annotated[Number, Field(ge=1e-3, le=1e6)] | None = None
    """rad that the motor reads for one rad or m of the joint. Unset: 1, which no slide may take."""

    @field_validator("*", mode="before")
    @classmethod
    def _not_blank(cls, value: object) -> object:
        if value is None:  # it would leave a limit as loose as a pattern or the model has it
            raise ValueError("is blank; give a value, or remove the key")
        return value


class JointHeat(Section):
    """The three constants are a world's."""

    copper_loss: Positive | None = None
    """W/(N m)^2 at 20 C."""
    heat_capacity: Positive | None = None
    """J/K."""
    cooling_time: Positive | None = None
    """s."""
    sensor: bool | None = None
    """False: the forecast ignores the motor's own reading. Unset: it uses any that comes."""


class Heat(Section):
    ambient_temperature: Annotated[Number, Field(ge=-50, le=300)] = 25.0
    """Degrees Celsius. A motor without a reading starts there, unless its heat is remembered."""
    joints: dict[str, JointHeat] = Field(default_factory=dict)
    """By name or pattern."""


class GuardSettings(Section):
    max_tilt: Tilt | None = None
    """rad from upright; 3.14 switches the check off. Unset: 1, or what a motion's frames need."""
    min_height: Annotated[NotNegative, Field(lt=1)] = 0.4
    """Fraction of its standing height under which a robot has collapsed; 0 never trips."""
    watch_lifting: bool = True
    """A robot whose feet no longer carry it is a fault."""
    max_torque_swing: Positive = 20.0
    """Torque limits a second by which a joint's demand may swing, before that is thrashing."""
    max_tracking_error: Positive = 0.4
    """rad by which a joint that pushes may lag in the mode stand; a slide takes a fifth, in m."""
    min_battery: Annotated[NotNegative, Field(le=100)] = 20.0
    """Percent under which `start` is refused. Under half of it, a run is stopped."""
    torque_margin: Annotated[NotNegative, Field(lt=1)] = 0.02
    """Fraction of each torque limit that is kept back for the motion between two ticks."""
    stand_time: Positive = 2.0
    """s for the ramp to the policy's pose. It is longer where a speed limit needs that."""
    stop_time: Annotated[Positive, Field(le=3)] = 1.0
    """s of the fade to the safe state, with which `stop` ends."""
    blend_time: Annotated[Positive, Field(le=2)] = 0.1
    """s in which one policy's last command gives way to the next policy's."""
    pose_tolerance: NotNegative = 0.25
    """rad or m by which a joint may be outside its range, and pass the preflight and `stand`."""
    state_timeout: Positive = 0.05
    """s without a new state before it is stale; at least three servo periods."""
    frozen_timeout: Positive = 0.25
    """s for which readings may repeat exactly when they should be changing."""
    servo_timeout: Positive = 0.1
    """s for which the servo process may freeze before it is replaced; at least five periods."""
    heat_warning: Positive = 60.0
    """s before a motor's temperature limit from which /diagnostics warns."""
    wind_down: Literal["lower", "halt", "warn"] | None = None
    """Before that limit: lower the robot; let it balance; or neither. Unset: by its shape."""
    slow_time: Annotated[Positive, Field(le=30)] = 1.5
    """s in which a stop or a wind-down brings the velocity command to zero."""
    lower_speed: Annotated[Positive, Field(ge=0.05, le=2)] | None = None
    """rad/s at which joints then give way. Unset: 0.5 for a floating base, 0.25 for a fixed one."""


def _as_xacro(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


class RobotFile(Section):
    format: Literal[1]
    model: str | None = None
    """An MJCF, URDF or xacro file, relative to this one, or `menagerie:FOLDER/FILE`."""
    xacro_args: dict[str, Annotated[str, BeforeValidator(_as_xacro)]] = Field(default_factory=dict)
    base: Literal["floating", "fixed"] | None = None
    """Unset: as the model has it; a URDF that does not say floats if it has legs."""
    ignore_joints: list[str] = Field(default_factory=list)
    """By name or pattern, joints that are neither driven nor read. In simulation they are limp."""
    freeze_joints: dict[str, Number] = Field(default_factory=dict)
    """Likewise, joints that become rigid at these positions, rad or m."""
    freeze_if_present: list[str] = Field(default_factory=list)
    """Likewise, at zero, joints that the model may or may not have, such as fingers."""
    imu: Imu = Imu()
    odom: Odom = Odom()
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    """The real ones, by the name of a bundle's image."""
    safe_state: Literal["damping", "hold"] | None = None
    """Unset: damping for a floating base, hold for a fixed one."""
    servo_rate: Annotated[Positive, Field(ge=10, le=10_000)] = 500.0
    """Hz."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """A policy's name for a joint: the robot's."""
    motor_order: list[str | None] | None = None
    """The joint at each of the vendor's motor indices, null for none. Unset: the actuators'."""
    damping_is_motor_kd: bool = False
    """The model's joint damping stands for kd, so the simulator does not apply both."""
    joints: dict[str, JointSettings] = Field(default_factory=dict)
    """By name or pattern. A later pattern overrides an earlier one, and a name any pattern."""
    calibration: dict[str, Calibration] = Field(default_factory=dict)
    """By joint, on hardware. `simreal calibrate` writes it."""
    heat: Heat = Heat()
    """A thermal model of the motors. `simreal identify --method heat` writes it."""
    guard: GuardSettings = GuardSettings()
    drivers: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each driver's own settings, by its name."""

    @field_validator("imu", "odom", "cameras", "heat", mode="before")
    @classmethod
    def _empty_is_unset(cls, value: object) -> object:
        return {} if value is None else value

    @property
    def sensor_topics(self) -> list[str]:
        return [topic for topic in (self.imu.topic, self.odom.topic) if topic]
