"""The one reader of descriptions: makes the draft of a policy.yaml from a reading."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.importers import blocks
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.families.joints import (
    Joints,
    by_joint,
    hold_joints,
    own_name,
    read_joints,
)
from simreal_deploy.importers.families.reading import Misfit, Reading, WrongSize
from simreal_deploy.importers.families.settings import Settings, references, resolved
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.rerooting import trained_ranges
from simreal_deploy.policy.contract import COMMAND_COLUMNS, ObservationSpec
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.signals import Conventions, Signals
from simreal_deploy.robot.robot import Robot

_AXES = COMMAND_COLUMNS["twist"]


def build(
    reading: Reading, network: OnnxFile, export: Export, robot: Robot, *, tentative: bool = False
) -> Draft:
    """A `tentative` draft may be dropped, so the flags that it takes still count as unused."""
    description = reading.description
    if lacking := [name for name in description.needs_joints if not own_name(robot, name)]:
        raise Misfit(f"{description.title} is for a robot with {listed(lacking)}; give that one")
    draft = Draft(
        source=description.title,
        origin=reading.config.path,
        network=network,
        overrides=dataclasses.replace(export.overrides) if tentative else export.overrides,
    )
    draft.assume(f"the terms are those of {description.title}", "--term, --family, --trace")
    values = _with_gait(draft, reading)
    settings = reading.settings(values)
    draft.rate = _rate(draft, settings)
    joints = read_joints(draft, reading, settings, robot)
    draft.action = _action(draft, reading, settings, joints, robot)
    _Inputs(draft, reading, values, settings, joints, robot).fill(export)
    hold_joints(draft, reading, robot, joints)
    if draft.command:
        draft.command |= pruned(ranges=_command_ranges(settings))
    draft.assumptions += description.notes
    return draft


def _with_gait(draft: Draft, reading: Reading) -> dict[str, Any]:
    """The settings, with the gait's as the flags give them, both as a period and a frequency."""
    values = reading.values
    description = reading.description
    labels = description.labels + [x for each in description.encoders.values() for x in each.order]
    used = references([description.terms.get(label) for label in labels])
    settings = reading.settings(values)
    if not used.isdisjoint({"gait_period", "gait_frequency"}):
        frequency = settings.gait_frequency
        by_frequency = "gait_frequency" in reading.keys or not settings.gait_period
        period = 1.0 / frequency if frequency and by_frequency else settings.gait_period
        if {"gait_period", "gait_frequency"}.isdisjoint(reading.keys) and period:
            period = draft.setting("gait_period", period, f"the gait's period is {period:.3g} s")
        if not (period := draft.overrides.take("gait_period") or period):
            raise Misfit("is stated nowhere; give --gait-period", field="gait_period")
        values |= {"gait_period": period, "gait_frequency": 1.0 / period}
    if "gait_standstill" in used:
        below = settings.gait_standstill or 0.0
        rule = f"stops below a command of {below:g}" if below else "runs at zero command too"
        if "gait_standstill" not in reading.keys:
            below = draft.setting("gait_standstill", below, f"its clock {rule}")
        given = draft.overrides.take("gait_standstill")
        values["gait_standstill"] = below if given is None else given
    return values


def _rate(draft: Draft, settings: Settings) -> float:
    if given := draft.overrides.take("rate"):
        return float(given)
    if settings.period:
        if settings.rate and not np.isclose(settings.rate * settings.period, 1.0):
            stated = (
                f"the period of {settings.period:g} s counts, not the rate of {settings.rate:g} Hz"
            )
            draft.assume(stated, "--rate")
        return 1.0 / (settings.period * settings.decimation)
    if settings.rate:
        return settings.rate / settings.decimation
    raise Misfit("is stated nowhere; give --rate", field="period")


def _command_ranges(settings: Settings) -> dict[str, list[float]]:
    limits = zip(_AXES, settings.max_command or (), strict=False)
    ranges = {axis: [-limit, limit] for axis, limit in limits}
    stated = {axis: getattr(settings, f"{axis}_range") for axis in _AXES}
    return ranges | {axis: list(pair) for axis, pair in stated.items() if pair}


def _action(
    draft: Draft, reading: Reading, settings: Settings, joints: Joints, robot: Robot
) -> Entry:
    def column(setting: str, unset: float) -> dict[str, float]:
        """A list is for the driven joints or, if it is longer, for the listed ones."""
        value = getattr(settings, setting)
        if value == "model":
            ends = trained_ranges(draft, robot)[:, int(setting.endswith("high"))]
            value = dict(zip(robot.joint_names, ends.tolist(), strict=True))
        longer = isinstance(value, list) and len(value) > len(joints.driven)
        with located(field=reading.key(setting)):
            values = by_joint(value, joints.listed if longer else joints.driven, robot)
        return {name: values.get(name, unset) for name in joints.driven}

    def bounds(kind: str, names: list[str], limit: float = np.inf) -> Any:
        low = column(f"{kind}_low", -np.inf)
        high = column(f"{kind}_high", np.inf)
        pairs = [np.clip([low[name], high[name]], -limit, limit).tolist() for name in names]
        return compact(pairs, [-np.inf, np.inf], names)

    if settings.action_scale is None:
        raise Misfit("is stated nowhere; give it in a description (--family)", field="action_scale")
    scale = column("action_scale", 1.0)
    model = robot.source.model
    for name in joints.driven:
        above = model.dof_parentid[model.jnt_dofadr[robot.joint_ids[robot.index(name)]]]
        if above < 0 or model.dof_jntid[above] not in robot.joint_ids:
            scale[name] *= settings.hip_scale
    if settings.wheel_action_scale is not None:
        scale |= dict.fromkeys(joints.wheels, settings.wheel_action_scale)
    groups = []
    for wheel, run in itertools.groupby(joints.driven, lambda name: name in joints.wheels):
        names = list(run)
        groups.append(
            pruned(
                type="velocity" if wheel else "position",
                joints=None if names == draft.joint_names else names,
                scale=compact([scale[name] for name in names], 1.0, names),
                clip=None if wheel else bounds("target", names),
            )
        )
    for joint in draft.joints:
        if joint["name"] in joints.wheels:
            joint["kp"] = 0.0
    given = draft.overrides.take("action_clip")
    if given is None:
        clip = bounds("action", joints.driven, settings.action_clip or np.inf)
    else:
        clip = [-given, given] if given else None
    return pruned(clip=clip, groups=groups)


class _Inputs:
    """Makes the observation of the policy, and that of each encoder."""

    def __init__(
        self,
        draft: Draft,
        reading: Reading,
        values: dict[str, Any],
        settings: Settings,
        joints: Joints,
        robot: Robot,
    ) -> None:
        self._draft = draft
        self._reading = reading
        self._values = values
        self._settings = settings
        self._joints = joints
        self._robot = robot
        self._latents: dict[str, int] = {}
        """The size of each encoder's output."""
        self._sizes: set[int] = set()
        """Of each input, and of one frame of it."""

    def fill(self, export: Export) -> None:
        draft = self._draft
        description = self._reading.description
        if not description.labels:
            raise InputError("are missing; list what the policy observes", field="terms")
        for name, encoder in description.encoders.items():
            path = export.network_origin.parent / encoder.file
            if not path.is_file():
                raise Misfit(f"{encoder.file} is missing; copy it beside {export.network_origin}")
            network = export.further_network(path)
            inputs = self._observation(network, encoder.order, encoder.history)
            draft.add_encoder(name, network, inputs)
            self._latents[name] = network.outputs[network.action_output]
        draft.observations = self._observation(
            draft.network, description.labels, description.history
        )
        if (stated := self._settings.observation_size) not in (None, *self._sizes):
            raise Misfit(
                f"is {stated}, but {draft.source} observes {min(self._sizes)} values a tick",
                field=self._reading.key("observation_size"),
            )

    def _observation(
        self, network: OnnxFile, labels: list[str], history: Entry | None
    ) -> dict[str, Entry]:
        if len(open_inputs := [name for name in network.inputs if name not in network.state]) > 1:
            problem = f"the network has several inputs ({listed(open_inputs)}), and a description"
            raise Misfit(f"{problem} feeds one; import with --trace")
        size = network.inputs[network.observation_input]
        terms = [term for label in labels for term in self._terms(label)]
        limit = self._settings.observation_clip
        stacking = pruned(**resolved(history or {}, self._values, self._reading.config))
        entry = pruned(terms=terms, history=stacking, clip=limit and [-limit, limit])
        made = self._bound(entry)
        if history is not None and {"length", "ages"}.isdisjoint(stacking):
            length = size // made.size
            if 1 < length <= blocks.MAX_HISTORY:
                entry["history"] = {"length": length} | stacking
                made = self._bound(entry)
        if made.size != size:
            raise WrongSize(
                f"{self._draft.source} observes {made.size} values ({made.sizes()}), but the "
                f"network takes {size}"
            )
        self._sizes |= {size, sum(map(len, made.term_columns))}
        if not any(column.age for column in made.columns):
            entry.pop("history", None)
        return {network.observation_input: entry}

    def _terms(self, label: str) -> list[Entry]:
        known = self._reading.description.terms
        if label not in known:
            raise InputError(unknown("label", label, known), field="order")
        written = known[label]
        with located(field=f"terms.{label}"):
            template = {"term": written} if isinstance(written, str) else written
            term = pruned(**resolved(template, self._values, self._reading.config))
        if isinstance(rule := term.get("standstill"), dict) and rule.get("below") == 0:
            del term["standstill"]
        if term.get("term") == "command":
            self._draft.command = {"kind": "twist"}
        term |= {"scale": compact(term.get("scale"), 1.0)}
        wheels = self._joints.wheels
        if wheels and term.get("term") in ("joint_pos", "joint_pos_rel"):
            if self._settings.wheel_positions == "omitted":
                term["joints"] = [name for name in self._draft.joint_names if name not in wheels]
            else:
                term["scale"] = pruned(**{".*": term["scale"]}) | dict.fromkeys(wheels, 0.0)
        length = term.pop("history", 1)
        if not isinstance(length, int):
            raise InputError("must be a number of ticks", field=f"terms.{label}.history")
        made = blocks.block(self._draft, label, [pruned(**term)].copy, length=length)
        return [each | pruned(history=compact(made.length, 1)) for each in made.terms]

    def _bound(self, entry: Entry) -> Observation:
        """As the runtime will make it, which settles its size."""
        draft = self._draft
        conventions = Conventions(
            rate=draft.rate,
            command_names=_AXES,
            joint_names=draft.joint_names,
            default_pose={
                each["name"]: each["default"] for each in draft.joints + draft.held_joints
            },
            action_names=self._joints.driven,
        )
        signals = Signals(conventions, self._robot, draft.overrides.plugin or ())
        terms = [
            {"term": "constant", "size": self._latents[term["network"]]}
            if str(term.get("network")) in self._latents
            else term
            for term in entry["terms"]
        ]
        return Observation(parse(ObservationSpec, entry | {"terms": terms}), signals)
