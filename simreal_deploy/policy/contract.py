"""The format of policy.yaml: every convention that a policy was trained with."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from simreal_deploy.common.chords import parse_chord
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.common.schema import InnerFile, NotNegative, Number, Positive, Range, Section
from simreal_deploy.policy.chunks import ChunkSpec
from simreal_deploy.policy.columns import Numbers, Ranges
from simreal_deploy.policy.images.spec import FrameStackSpec, ImageSpec
from simreal_deploy.policy.motion_spec import MotionSpec
from simreal_deploy.policy.network import NetworkSpec
from simreal_deploy.policy.signals import Conventions
from simreal_deploy.policy.term import Ticks
from simreal_deploy.policy.terms import AnyTerm
from simreal_deploy.robot.ik_spec import IkSpec
from simreal_deploy.robot.input_spec import InputSpec
from simreal_deploy.robot.objects import CompleteObjects, GoalSpec
from simreal_deploy.robot.robot_file import Calibration, Tilt

COMMAND_COLUMNS = {
    "none": [],
    "twist": ["vx", "vy", "wz"],
    "pose": ["x", "y", "z", "qw", "qx", "qy", "qz"],
}


class JointSpec(Section):
    name: str
    default: Number = 0.0
    """rad or m: its place in the default pose, where the robot stands before the policy starts."""
    kp: NotNegative
    kd: NotNegative
    stand_kp: NotNegative | None = None
    """For the ramp to the default pose. Unset: `kp`."""
    stand_kd: NotNegative | None = None


class CommandSpec(Section):
    kind: Literal["none", "twist", "pose"] = "none"
    extra: list[str] = Field(default_factory=list)
    """Names of further columns, after those of the kind."""
    ranges: dict[str, Range] = Field(default_factory=dict)
    """Training's ranges, by column. The node keeps an operator's commands within them."""
    clamp: bool = False
    """`Policy.step` itself clamps to the ranges, as the training framework's runtime does."""
    object: str | None = None
    """The object that is to be brought to a pose command's goal."""

    @property
    def names(self) -> list[str]:
        return COMMAND_COLUMNS[self.kind] + self.extra

    @model_validator(mode="after")
    def _known_columns(self) -> "CommandSpec":
        if self.object and self.kind != "pose":
            raise ValueError("`object` is for the kind pose; change one of the two")
        for name in self.ranges:
            if name not in self.names:
                raise ValueError(f"ranges: {unknown('column', name, self.names)}")
        return self


class History(Section):
    """With terms a and b and length 2, per term is a0 a1 b0 b1 and per frame a0 b0 a1 b1."""

    length: Annotated[Ticks, Field(ge=1)] = 1
    ages: list[Ticks] | None = Field(default=None, min_length=1)
    """In place of `length` and `order`: how many ticks old each slot is."""
    layout: Literal["per_term", "per_frame"] = "per_term"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    fill: Literal["first", "zeros"] = "first"
    """What stands for the ticks before tick 0."""

    @model_validator(mode="after")
    def _one_form(self) -> "History":
        if self.ages and self.model_fields_set & {"length", "order"}:
            raise ValueError("give either `ages`, or `length` and `order`")
        return self


class ObservationSpec(Section):
    """One input of the network: `clip((stacked terms - mean) / std)`."""

    terms: list[AnyTerm] = Field(min_length=1)
    history: History = History()
    mean: Numbers | None = None
    """Give `mean` and `std` only where the graph has no normaliser of its own."""
    std: Numbers | None = None
    clip: Range | None = None

    @property
    def rescales(self) -> bool:
        return any(each is not None for each in (self.mean, self.std, self.clip))


class Filter(Section):
    """`weight * action + (1 - weight) * previous`, from zero at reset."""

    weight: Annotated[Positive, Field(le=1)]
    previous: Literal["filtered", "action"] = "filtered"


class Average(Section):
    """`clip(weight * target + (1 - weight) * last target)`, from the measured position at reset."""

    weight: Numbers
    clip: Ranges | None = None


_OWN_KEYS = {"binary": ("open", "close", "threshold", "opens"), "ik": ("ik",)}
_UNUSED_KEYS = {
    "binary": ("scale", "offset"),
    "ik": ("rate_limit", "average"),  # the control loop renews its targets between ticks
    "velocity": ("average",),
    "torque": ("average",),
}


class ActionGroup(Section):
    """Some of the network's outputs, each giving `clip(offset + scale * action)`."""

    type: Literal[
        "position", "velocity", "torque", "relative", "incremental", "residual", "binary", "ik"
    ] = "position"
    """`relative`, `incremental` and `residual` add the measured position, the last target, or the
    motion's position. `binary` takes one output, and `ik` those of a goal."""
    joints: list[str] | None = Field(default=None, min_length=1)
    """Unset: the policy's `joints`."""
    scale: Numbers | None = None
    offset: Numbers | None = None
    """Unset: the default pose for `position`, otherwise zero."""
    clip: Ranges | None = None
    """Bounds the final target."""
    rate_limit: Numbers | None = None
    """The most that a target changes in a second."""
    average: Average | None = None
    open: Numbers | None = None
    """For `binary`, each joint's two targets."""
    close: Numbers | None = None
    threshold: Number = 0.0
    opens: Literal["at_or_above", "above", "below"] = "at_or_above"
    """Where the output is, from the `threshold`."""
    ik: IkSpec | None = None

    @model_validator(mode="after")
    def _keys_of_its_type(self) -> "ActionGroup":
        foreign = [key for kind, keys in _OWN_KEYS.items() if kind != self.type for key in keys]
        for key in (*foreign, *_UNUSED_KEYS.get(self.type, ())):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"the type {self.type} takes no `{key}`; change one of the two")
        for key in _OWN_KEYS.get(self.type, ()):
            if getattr(self, key) is None:
                raise ValueError(f"the type {self.type} needs `{key}`; add it")
        return self

    def output_names(self, own: Sequence[str]) -> Sequence[str]:
        """`own` are the policy's joints."""
        if self.ik:
            return [f"{self.ik.body or self.ik.site}/{column}" for column in self.ik.columns]
        names = self.joints or own
        return names[:1] if self.type == "binary" else names


class ActionSpec(Section):
    chunk: ChunkSpec | None = None
    clip: Ranges | None = None
    """Bounds the network's output, before the filter and the groups."""
    filter: Filter | None = None
    groups: list[ActionGroup] = Field(min_length=1)
    """In the order of the network's outputs."""
    cancel_gravity: bool = False
    """The motors also carry the model's links, for a policy that was trained without gravity."""


class EncoderSpec(Section):
    """A network that runs ahead of the policy, which reads it with the term `network_output`."""

    observations: dict[str, ObservationSpec] = Field(default_factory=dict)
    """By the name of this network's input."""
    image_inputs: dict[str, FrameStackSpec] = Field(default_factory=dict)
    """Its inputs that are images, by their names."""
    network: NetworkSpec
    every: Annotated[Ticks, Field(ge=1)] = 1
    """Ticks between its runs. Its outputs are held meanwhile."""
    delay: Ticks = 0
    """Ticks from a run's inputs until the policy gets its outputs, while it runs in a thread."""

    @model_validator(mode="after")
    def _one_run_at_a_time(self) -> "EncoderSpec":
        if self.delay > self.every:
            raise ValueError("`delay` exceeds `every`; for older frames, raise their `ages`")
        return self


class ResidualNetworkSpec(NetworkSpec):
    file: InnerFile = "residual.onnx"


class ResidualSpec(Section):
    """`clip(scale * output, -limit, limit)` is added to the base's action, before `action.clip`."""

    observations: dict[str, ObservationSpec] = Field(min_length=1)
    """By the name of this network's input."""
    limit: Numbers
    """In the units of the base's action. A joint that a table leaves out gets no residual."""
    scale: Numbers | None = None
    network: ResidualNetworkSpec = ResidualNetworkSpec()
    last_action: Literal["sum", "base"] = "sum"
    """What `last_action` shows to both networks: the action with the residual, or without."""


class GuardSpec(Section):
    max_tilt: Tilt | None = None
    """rad from upright. It tightens the robot's limit, or asks for what its motion needs."""
    hanging: bool = False
    """The policy needs its base held clear of the ground, and a simulator then holds it."""


class Contract(Section):
    format: Literal[1]
    source: str = ""
    """Where the conventions came from, for people."""
    guessed: str = ""
    """Why the conventions are only a guess. Such a bundle simulates, and hardware refuses it."""
    rate: Annotated[Positive, Field(ge=0.1, le=10_000)]
    """Hz."""
    root: str | None = None
    """The body that training took for the base. The `base_` signals are then that body's."""
    joints: list[JointSpec] = Field(min_length=1)
    """In the policy's order. One that no action drives is held at its default."""
    held_joints: list[JointSpec] = Field(default_factory=list)
    """The robot's other joints, held at their defaults."""
    calibration: dict[str, Calibration] = Field(default_factory=dict)
    """By joint, the robot file's at import, for a policy that learned from motors' readings."""
    command: CommandSpec = CommandSpec()
    observations: dict[str, ObservationSpec] = Field(default_factory=dict)
    """By the name of the network's input."""
    image_inputs: dict[str, FrameStackSpec] = Field(default_factory=dict)
    """Its inputs that are images, by their names."""
    action: ActionSpec
    motion: MotionSpec | None = None
    inputs: dict[str, InputSpec] = Field(default_factory=dict)
    """Where extra inputs come from. One that is not listed has to come from the driver."""
    images: dict[str, ImageSpec] = Field(default_factory=dict)
    """By name: each camera, and what training did to its frames."""
    objects: CompleteObjects = Field(default_factory=dict)
    """What its task needs around the robot. Every simulation of it has them."""
    goal: GoalSpec | None = None
    """What `goal_error` is measured from, in place of a pose command."""
    network: NetworkSpec = NetworkSpec()
    encoders: dict[str, EncoderSpec] = Field(default_factory=dict)
    """By name, in the order in which they run."""
    residual: ResidualSpec | None = None
    guard: GuardSpec = GuardSpec()
    chord: str | None = None
    """The buttons that switch to it, such as r1+up. Unset: a run gives it the first free ones."""
    sha256: dict[InnerFile, str]
    """The checksum of each of the bundle's other files."""

    @property
    def all_joints(self) -> list[JointSpec]:
        return self.joints + self.held_joints

    @property
    def action_names(self) -> list[str]:
        """The joint that each of the network's outputs drives, or its part of a goal."""
        own = [joint.name for joint in self.joints]
        return [name for group in self.action.groups for name in group.output_names(own)]

    @property
    def output_size(self) -> int:
        """The number of values that the network gives in one run."""
        return len(self.action_names) * (self.action.chunk.length if self.action.chunk else 1)

    @property
    def conventions(self) -> Conventions:
        return Conventions(
            rate=self.rate,
            command_names=self.command.names,
            joint_names=[joint.name for joint in self.joints],
            default_pose={joint.name: joint.default for joint in self.all_joints},
            action_names=self.action_names,
            root=self.root,
            clips_action=self.action.clip is not None,
            last_action_is_base=self.residual is not None and self.residual.last_action == "base",
        )

    @field_validator("chord")
    @classmethod
    def _known_chord(cls, chord: str | None) -> str | None:
        try:
            return None if chord is None else parse_chord(chord)
        except InputError as error:
            raise ValueError(error.problem) from None

    @field_validator("encoders")
    @classmethod
    def _plain_names(cls, encoders: dict[str, EncoderSpec]) -> dict[str, EncoderSpec]:
        for name, encoder in encoders.items():
            if name in ("policy", "residual") or not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
                raise ValueError(
                    f"rename {name!r}: use letters, digits, _ and -, and not policy or residual"
                )
            if "file" not in encoder.network.model_fields_set:
                raise ValueError(f"{name}.network needs its `file`")
        return encoders

    @field_validator("images")
    @classmethod
    def _topic_names(cls, images: dict[str, ImageSpec]) -> dict[str, ImageSpec]:
        for name in images:
            if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,63}", name):
                raise ValueError(f"rename {name!r}: it names topics, so use letters, digits and _")
        return images

    @field_validator("joints", "held_joints")
    @classmethod
    def _each_once(cls, joints: list[JointSpec]) -> list[JointSpec]:
        if twice := repeated(joint.name for joint in joints):
            raise ValueError(f"lists {twice!r} twice; keep one")
        return joints
