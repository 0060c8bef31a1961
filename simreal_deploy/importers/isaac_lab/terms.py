"""Isaac Lab's observation functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.importers import blocks, motion
from simreal_deploy.importers.draft import Draft, Entry, compact, gait_clock, pruned
from simreal_deploy.importers.isaac_lab.arithmetic import fold
from simreal_deploy.importers.isaac_lab.articulation import Articulation
from simreal_deploy.importers.isaac_lab.config import Params, TermConfig, is_stock, short_name
from simreal_deploy.importers.isaac_lab.images import Images
from simreal_deploy.importers.isaac_lab.poses import POSE_FUNCTIONS, Poses
from simreal_deploy.importers.isaac_lab.ray_casters import RANGES
from simreal_deploy.importers.labels import usual_term
from simreal_deploy.importers.unknown_keys import note_unknown_keys

_BASE = ("base_lin_vel", "base_ang_vel", "projected_gravity")
_IMU = {
    "imu_ang_vel": "base_ang_vel",
    "imu_lin_acc": "base_lin_acc",
    "imu_projected_gravity": "projected_gravity",
    "pva_projected_gravity": "projected_gravity",
}
_ORIENTATIONS = ("root_quat_w", "imu_orientation", "pva_orientation")
_JOINTS = {
    "joint_pos": "joint_pos",
    "joint_pos_rel": "joint_pos_rel",
    "joint_pos_rel_without_wheel": "joint_pos_rel",  # robot_lab's
    "joint_pos_limit_normalized": "joint_pos",
    "joint_vel": "joint_vel",
    "joint_vel_rel": "joint_vel",
    "joint_effort": "joint_torque",
}
_OTHERS = ("last_action", "generated_commands", "height_scan", "gait_phase", "phase")
_KNOWN = [*_BASE, *_IMU, *_ORIENTATIONS, *_JOINTS, *_OTHERS, *motion.TERMS]
_FUNCTIONS = {"command": "generated_commands", "clock": "phase", "base_lin_acc": "imu_lin_acc"}
_IDLE_PARAMS = ("biased", "miss_value", "sensor_name")  # mjlab's, for what only a simulator has


@dataclass(kw_only=True)
class Terms:
    """Translates the terms of one export. The callables stand for what its two kinds differ in."""

    draft: Draft
    robot: Articulation
    command: Callable[[TermConfig], list[Entry]]
    scan: Callable[[TermConfig], Entry]
    w_last: Callable[[], bool]
    """Whether quaternions are x y z w, as they are from 3.0."""
    ranges: Callable[[TermConfig], Entry] | None = None
    """Unset where the export describes no ray caster."""
    images: Images | None = None
    """Unset where the export describes no camera."""
    poses: Poses | None = None
    """Unset where the export describes no scene."""
    standstill: float = 0.0
    """The command below which a gait clock that is given one reads zero."""
    actions: dict[str, range] = field(default_factory=dict)
    """The network's outputs that each action term takes."""

    def block(self, label: str, config: TermConfig) -> blocks.HistoryBlock:
        if config.delay_min_lag != config.delay_max_lag:
            lags = f"{config.delay_min_lag} to {config.delay_max_lag}"
            self.draft.assume(f"{label}, trained {lags} ticks late, has the least lag", "--term")
        given = (self.draft.overrides.term or {}).get(label, {}).get("term")
        if self.ranges and given == RANGES:
            keys = self.draft.overrides.take_term(label)
            (term,) = fold(config, [self.ranges(config)])
            length = keys.pop("history", max(config.history_length, 1))
            return blocks.HistoryBlock([term | keys | {"term": "input"}], length)
        if self.images and not given and (camera := self.images.sensor_of(config)):
            return self.images.block(label, config, camera)
        translate = partial(self._translate, label, config)
        return blocks.block(
            self.draft, label, translate, partial(fold, config), config.history_length
        )

    def _translate(self, label: str, config: TermConfig) -> list[Entry]:
        name = short_name(config.func)
        params = config.params
        if self.poses and self.poses.knows(config):
            return self.poses.terms(config)
        if name not in _KNOWN:
            name = self._by_usual_name(label, config)
        elif not is_stock(config.func):
            self.draft.assume(f"{config.func} does what its name usually means", "--term")
        note_unknown_keys(self.draft, params.model_extra or {}, _IDLE_PARAMS, f"{label}.params")
        if name in motion.TERMS:
            return motion.motion_terms(name)
        if name == "generated_commands":
            terms = self.command(config)
            if self.draft.command.get("kind") == "pose" and self.w_last():
                terms[0]["select"] = ["x", "y", "z", "qx", "qy", "qz", "qw"]
            return terms
        if name == "height_scan":
            return [self.scan(config)]
        if name == "last_action":
            return [self._last_action(params)]
        if name in ("gait_phase", "phase"):
            return [self._clock(params)]
        return [self._joints(name, params) if name in _JOINTS else self._base(name, params)]

    def _by_usual_name(self, label: str, config: TermConfig) -> str:
        """The framework's function that an author's own stands in for, to go by the names."""
        name = short_name(config.func)
        term = None if is_stock(config.func) else usual_term(name) or usual_term(label)
        if term is None:
            error = blocks.unknown_term(label, name, [*_KNOWN, *POSE_FUNCTIONS])
            if self.ranges and re.search("lidar|ray|range|scan|dist", f"{label} {name}"):
                error.problem += (
                    f". The lengths of a ray caster's rays are --term '{label}={RANGES}'"
                )
            raise error
        function = _FUNCTIONS.get(term, term)
        self.draft.guess(f"{label}, the author's {name}, is the usual {function}", "--term")
        return function

    def _base(self, name: str, params: Params) -> Entry:
        if name.startswith(("imu_", "pva_")):
            self.draft.assume(
                "training's IMU is mounted as the robot's", "imu.site in the robot file"
            )
        elif params.asset_cfg:
            self.robot.check_asset(params.asset_cfg.name)
        if name not in _ORIENTATIONS:
            return {"term": _IMU.get(name, name)}
        if params.make_quat_unique:
            self.draft.assume("the IMU keeps its quaternion's w above zero", "--term")
        return pruned(term="base_quat", select=list("xyzw") if self.w_last() else None)

    def _joints(self, name: str, params: Params) -> Entry:
        joints = self.robot.chosen(params.asset_cfg)
        term = pruned(
            term=_JOINTS[name], joints=None if joints == self.draft.joint_names else joints
        )
        if name == "joint_pos_rel_without_wheel":  # a wheel's angle keeps its column, as zero
            wheels = self.robot.chosen(params.wheel_asset_cfg)
            return term | {"scale": [float(joint not in wheels) for joint in joints]}
        if name == "joint_vel_rel":
            return term | pruned(offset=compact([-self.robot.default_vel[n] for n in joints], 0.0))
        if name == "joint_pos_limit_normalized":
            centre, half_range = self.robot.centre_and_half_range(self.draft, joints)
            return term | {"offset": (-centre).tolist(), "scale": (1 / half_range).tolist()}
        return term

    def _last_action(self, params: Params) -> Entry:
        if (name := params.action_name) is None:
            return {"term": "last_action"}
        if name not in self.actions:
            raise InputError(unknown("action", name, self.actions), field="params.action_name")
        some = list(self.actions[name]) if len(self.actions) > 1 else None
        return pruned(term="last_action", select=some)

    def _clock(self, params: Params) -> Entry:
        period = self.draft.overrides.take("gait_period") or params.period or params.cycle_time
        if period is None:
            raise InputError("has no period; give --gait-period")
        below = self.standstill if params.command_name else 0.0
        rule = f"reads zero below a command of {below}" if below else "runs at zero command too"
        standstill = self.draft.setting("gait_standstill", below, f"the gait's clock {rule}")
        return gait_clock(period, 0, standstill)
