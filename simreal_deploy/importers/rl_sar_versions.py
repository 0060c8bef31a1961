"""Brings the settings of rl_sar's earlier releases, which many forks keep, to today's layout."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import Number, parse
from simreal_deploy.importers.export import ExportSection

Settings = dict[str, Any]
_Indices = list[Annotated[int, Field(ge=0)]]
_TRANSPOSED = (
    *("rl_kp", "rl_kd", "fixed_kp", "fixed_kd", "default_dof_pos", "joint_names"),
    *("clip_actions_lower", "clip_actions_upper"),
)


class _Joints(ExportSection):
    joint_names: list[str] = Field(default_factory=list)
    joint_controller_names: list[str] = Field(default_factory=list)
    joint_mapping: _Indices = Field(default_factory=list)
    fixed_kp: list[Number] | None = None
    fixed_kd: list[Number] | None = None


class _Early(ExportSection):
    """The keys that release 2.3 removed."""

    rows: Annotated[int, Field(ge=1)] = 1
    cols: Annotated[int, Field(ge=1)] = 1
    use_history: bool = False
    hip_scale_reduction: Number = 1.0
    hip_scale_reduction_indices: _Indices = Field(default_factory=list)
    action_scale_wheel: Number = 0.0


class _EarlyLists(_Early):
    action_scale: Number
    wheel_indices: _Indices
    observations_history: _Indices


def upgraded(base: Settings, own: Settings) -> Settings:
    """`own` is a policy's config.yaml, and `base` its robot's base.yaml."""
    settings: Settings = {"wheel_indices": [], "observations_history": [], **base, **own}
    settings |= _joints(parse(_Joints, base), parse(_Joints, settings))
    if {"rows", "hip_scale_reduction"} & set(settings):
        settings = _before_2_3(settings)
    if isinstance(scale := settings.get("action_scale"), int | float):
        settings["action_scale"] = [scale] * len(settings["joint_mapping"])
    return settings


def _joints(base: _Joints, merged: _Joints) -> Settings:
    """Until 3.0 a config names its joints in the policy's order, and at first by controller."""
    names = merged.joint_names
    mapping = merged.joint_mapping
    if not names or (not mapping and merged.joint_controller_names):
        names = [name.replace("_controller", "_joint") for name in merged.joint_controller_names]
    mapped = [base.joint_names[at] for at in mapping if at < len(base.joint_names)]
    if not mapping or names == mapped != base.joint_names:
        mapping = list(range(len(names)))
    rows = zip(base.joint_names, base.fixed_kp or (), base.fixed_kd or (), strict=False)
    gains = {name: (kp, kd) for name, kp, kd in rows if kp}
    return {"joint_names": names, "joint_mapping": mapping, "motor_gains": gains}


def _before_2_3(settings: Settings) -> Settings:
    """Histories were listed backwards, Isaac Sim's tables transposed, and hips scaled apart."""
    early = parse(_EarlyLists, settings)
    settings = {key: value for key, value in settings.items() if key not in _Early.model_fields}
    ages = list(range(6)) if early.use_history else early.observations_history
    settings["observations_history"] = ages[::-1]
    count = len(settings["joint_names"])
    if settings.get("framework") == "isaacsim":
        if early.rows * early.cols != count:
            raise InputError(f"times cols must be the {count} joints; correct them", field="rows")
        order = np.arange(count).reshape(early.rows, early.cols).T.ravel().tolist()
        for key in _TRANSPOSED:
            if isinstance(values := settings.get(key), list) and len(values) == count:
                settings[key] = [values[at] for at in order]
    hips = early.hip_scale_reduction_indices
    reductions = [early.hip_scale_reduction if at in hips else 1.0 for at in range(count)]
    settings["last_action_scale"] = reductions
    settings["action_scale"] = [
        reduction * (early.action_scale_wheel if at in early.wheel_indices else early.action_scale)
        for at, reduction in enumerate(reductions)
    ]
    return settings
