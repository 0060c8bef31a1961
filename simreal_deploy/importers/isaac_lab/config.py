"""The parts of Isaac Lab's training config that concern deployment, from 1.x to 3.0."""

from enum import IntEnum
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from simreal_deploy.common.schema import Bound, Number, Positive, Range
from simreal_deploy.importers.export import ExportSection

Count = Annotated[int, Field(ge=0)]
SCAN_OFFSET = 0.5  # m, the default of the function height_scan
_PACKAGES = ("isaaclab.", "omni.isaac.lab.", "omni.isaac.orbit.", "mjlab.")


class Release(IntEnum):
    """As far as the keys and names in a dump tell them apart."""

    V1 = 0
    V1_4 = 1
    V2 = 2
    V3 = 3


def short_name(path: str) -> str:
    """Of a function or class, written as `module:name` or `module.name`."""
    return path.replace(":", ".").rpartition(".")[2]


def is_stock(path: str) -> bool:
    return path.startswith(_PACKAGES)


class Entity(ExportSection):
    """A term's choice of asset and joints."""

    model_config = ConfigDict(extra="allow")

    name: str = "robot"
    joint_names: list[str] | str | None = None
    joint_ids: Any = None
    preserve_order: bool = False


class Params(ExportSection):
    model_config = ConfigDict(extra="allow")

    asset_cfg: Entity | None = None
    sensor_cfg: Entity | None = None
    command_name: str | None = None
    action_name: str | None = None
    offset: Any = None
    period: Positive | None = None
    cycle_time: Positive | None = None
    """robot_lab's word for the period."""
    wheel_asset_cfg: Entity | None = None
    make_quat_unique: bool = False


class ModifierParams(ExportSection):
    multiplier: Number = 1.0
    value: Number = 0.0
    bounds: tuple[Bound | None, Bound | None] = (None, None)


class Modifier(ExportSection):
    func: str
    params: ModifierParams = ModifierParams()


class Overloads(ExportSection):
    """What the observation manager does to a term's value, in this order."""

    modifiers: list[Modifier] | None = None
    clip: Range | None = None
    scale: Any = None
    delay_min_lag: Count = 0
    delay_max_lag: Count = 0
    history_length: Count = 0
    flatten_history_dim: bool = True


class TermConfig(Overloads):
    func: str
    params: Params = Params()
    size: int | None = None
    """Only descriptors give it."""


class ObservationGroupConfig(ExportSection):
    concatenate_terms: bool = True
    concatenate_dim: int = -1
    history_length: Count | None = None
    flatten_history_dim: bool = True
    history_order: Literal["term", "time"] = "term"


class ActionConfig(ExportSection):
    """`scale`, `offset` and `clip` are one value, a table by pattern, or in descriptors a list."""

    class_type: str
    asset_name: str = "robot"
    joint_names: list[str] | str
    preserve_order: bool = False
    scale: Any = 1.0
    offset: Any = 0.0
    clip: Any = None
    use_default_offset: bool = False
    use_zero_offset: bool = False
    rescale_to_limits: bool = False
    alpha: Any = None
    """Of a moving average."""


class Actuator(ExportSection):
    class_type: str = ""
    joint_names_expr: list[str]
    stiffness: Any = None
    damping: Any = None


class InitialState(ExportSection):
    joint_pos: dict[str, Number]
    joint_vel: dict[str, Number] = Field(default_factory=dict)


class Asset(ExportSection):
    init_state: InitialState
    actuators: dict[str, Actuator | None]
    soft_joint_pos_limit_factor: Positive = 1.0
    joint_ordering: list[str] | str | None = None


class CommandConfig(ExportSection):
    class_type: str
    ranges: dict[str, Any] = Field(default_factory=dict)
    limit_ranges: dict[str, Any] | None = None
    """In unitree_rl_lab, what a curriculum widens `ranges` to."""
    make_quat_unique: bool = False
    motion_file: str | None = None
    anchor_body_name: str | None = None
    body_names: Any = None


class Sim(ExportSection):
    dt: Positive
    physics: dict[str, Any] | None = None
    """From 3.0."""
    physics_material: Any = None


class Env(ExportSection):
    sim: Sim
    decimation: Annotated[int, Field(ge=1)]
    scene: dict[str, Any]
    observations: dict[str, dict[str, Any] | None]
    actions: dict[str, dict[str, Any] | None]
    commands: dict[str, Any] | None = None
    events: dict[str, Any] | None = None
    rewards: Any = None
