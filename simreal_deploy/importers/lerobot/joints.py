"""Which joints a checkpoint's state and action are, in which units, and where the arm starts."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import repeated
from simreal_deploy.drivers.serial_bus.settings import CALIBRATION_VARIABLE
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.finishing import FAR_OUTSIDE
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.importers.lerobot.config import ActConfig
from simreal_deploy.importers.lerobot.data_set import DataSet
from simreal_deploy.importers.lerobot.normalisation import Normalisation, Statistics
from simreal_deploy.recording.reading.lerobot_log import ACTION, STATE, feature_names
from simreal_deploy.recording.reading.lerobot_units import (
    FORMER_PREFIX,
    AmbiguousUnit,
    LerobotUnits,
    is_gripper,
    unit_of,
)
from simreal_deploy.robot.robot import Robot

UNITS = "--lerobot-units"
CALIBRATION = f"{CALIBRATION_VARIABLE}, or the robot file"
START = "`default` in policy.yaml"
_WORDS = {"deg": "degrees", "percent": "-100..100", "rad": "the model's radians"}
_SERVO_BUSES = ("feetech", "dynamixel")


class _Vector(NamedTuple):
    """The state or the action."""

    names: list[str]
    """LeRobot's, of its motors."""
    joints: list[str]
    """The robot's."""
    statistics: Statistics


class Joints:
    """The network keeps LeRobot's units, and policy.yaml converts: q = offset + scale * value."""

    def __init__(
        self,
        draft: Draft,
        robot: Robot,
        config: ActConfig,
        normalisation: Normalisation,
        data_set: DataSet | None,
    ) -> None:
        self._draft = draft
        self._robot = robot
        self._data_set = data_set
        self._vectors: dict[str, _Vector] = {}
        for key in (each for each in (STATE, ACTION) if each in config.features):
            (count,) = config.features[key].shape
            names, joints = self._names(key, count)
            statistics = dict(normalisation.statistics[key])
            if data_set and (extremes := data_set.extremes(key, count)) is not None:
                statistics.setdefault("min", extremes[0].astype(np.float32))
                statistics.setdefault("max", extremes[1].astype(np.float32))
            self._vectors[key] = _Vector(names, joints, statistics)
        self._measured = next(iter(self._vectors))
        """The state, or for a policy without one the action."""
        self.unit = self._unit(normalisation.in_weights)
        self._units = {key: self._convert(vector) for key, vector in self._vectors.items()}
        self._check_gripper()
        self._check_targets()
        self._set_joints()
        if self.unit != "rad":
            stated = {robot.index(name): each for name, each in robot.file.calibration.items()}
            for name in draft.joint_names:
                own = stated.get(robot.index(name))
                draft.calibration[name] = own.model_dump(exclude_defaults=True) if own else {}

    def names(self, key: str) -> list[str]:
        return self._vectors[key].names

    def _names(self, key: str, count: int) -> tuple[list[str], list[str]]:
        robot = self._robot
        given = given_order(self._draft, robot, count)
        if self._data_set is None:
            joints = given or self._motor_order(key, count)
            grippers = {own: each for each, own in robot.file.aliases.items() if is_gripper(each)}
            return [grippers.get(joint, joint) for joint in joints], joints
        with located(self._data_set.path):
            stated = feature_names(self._data_set.info, key, given or ())
            with located(field=f"features.{key}.names"):
                _require_positions(stated)
                names = [name.removesuffix(".pos") for name in stated]
                if given:
                    return names, given
                try:
                    joints = [robot.joint_names[robot.index(name)] for name in names]
                except InputError as error:
                    error.problem += "; or give the robot's joints, in this order, as --joint-order"
                    raise
                if twice := repeated(joints):
                    raise InputError(f"has {twice} twice; correct `aliases` in {robot.path}")
                return names, joints

    def _motor_order(self, key: str, count: int) -> list[str]:
        robot = self._robot
        joints = [joint for joint in robot.motor_order if joint]
        if len(joints) != count:
            raise InputError(
                f"has {count} values without names, and the robot has {len(joints)} joints; give "
                "the data set as --dataset, or list the joints as --joint-order",
                field=key,
            )
        # LeRobot lists the servos of one bus by their ids, as the robot file's driver does.
        on_a_bus = any(bus in robot.file.drivers for bus in _SERVO_BUSES)
        say = self._draft.assume if on_a_bus else self._draft.guess
        say(f"its values are the positions of {', '.join(joints)}", "--dataset, --joint-order")
        return joints

    def _unit(self, old: bool) -> str:
        """`old` is for a checkpoint of LeRobot 0.3 or before."""
        draft = self._draft
        names, _, statistics = self._vectors[self._measured]
        given: str | None = draft.overrides.take("lerobot_units")
        if old and self._data_set is None:
            draft.guess(
                "its zeros are the middles of the servos' ranges, as since mid-2025, though this "
                "checkpoint may be older",
                "--dataset",
            )
        notes: list[str] = []
        try:
            if (largest := _largest(statistics)) is not None:
                unit = unit_of(names, largest, given, notes)
            elif (unit := given or "") == "":
                raise AmbiguousUnit("")
        except AmbiguousUnit:
            unit = "percent" if old else "deg"
            since = "before" if old else "since"
            what = f"positions are in {_WORDS[unit]}, LeRobot's default {since} 0.4.4"
            other = _WORDS["deg" if old else "percent"]
            draft.guess(f"{what}, though {other} would fit too", f"{UNITS} deg|percent")
            return unit
        if given == "rad" and largest is not None and largest.max() > 4 * np.pi:
            problem = f"is rad, but {names[largest.argmax()]} reaches {largest.max():.4g}"
            raise InputError(f"{problem}; give deg or percent", field=UNITS)
        if unit == "rad" and not given:
            draft.guess(f"positions are in {_WORDS[unit]}, with its zeros and signs", UNITS)
        else:
            for note in notes:
                draft.assume(note.partition(";")[0], UNITS)
        return unit

    def _convert(self, vector: _Vector) -> LerobotUnits:
        notes: list[str] = []
        units = LerobotUnits(
            vector.names, self.unit, self._robot, notes, joints=vector.joints, model_ranges=True
        )
        if lost := [j for j, s in zip(vector.joints, units.scale, strict=True) if np.isnan(s)]:
            raise InputError(
                f"{listed(lost)} is in percent of a range that the model lacks; set "
                f"{CALIBRATION_VARIABLE} to the calibration file of the arm that was trained"
            )
        for note in notes:
            self._draft.assume(note, CALIBRATION)
        if self.unit != "rad" and not units.calibrated:
            bounded = np.compress(np.isfinite(units.bounds[:, 0]), vector.joints).tolist()
            self._draft.guess(
                "without the training arm's calibration file, the recorded range of "
                f"{listed(bounded) or 'each joint'} is the model's",
                CALIBRATION_VARIABLE,
            )
        return units

    def _radians(self, key: str, values: Floats) -> dict[str, float]:
        units = self._units[key]
        positions = units.offset + units.scale * values
        return dict(zip(self._vectors[key].joints, positions.tolist(), strict=True))

    def _check_gripper(self) -> None:
        """Only its name tells it, and without a data set the names are the robot's."""
        named = any(map(is_gripper, self.names(ACTION)))
        if self._data_set is None and self.unit != "rad" and not named:
            self._draft.guess(
                "no joint is LeRobot's gripper, whose values go from 0 to 100",
                "--dataset, or `aliases: {gripper: JOINT}` in the robot file",
            )

    def _check_targets(self) -> None:
        """An arm follows its targets, so on average the two agree. Steps or speeds would not."""
        middles = {key: _middle(vector.statistics) for key, vector in self._vectors.items()}
        state, action = middles.get(STATE), middles[ACTION]
        if state is None or action is None:
            return
        positions = self._radians(STATE, state)
        apart = [
            f"{joint} {target:.2f} against {positions[joint]:.2f}"
            for joint, target in self._radians(ACTION, action).items()
            if abs(target - positions.get(joint, target)) > FAR_OUTSIDE
        ]
        if apart:
            self._draft.guess(
                "the action is the joints' target positions, though its mean is far from the "
                f"state's ({listed(apart, 3)} rad)",
                "--confirm",
            )

    def _start(self) -> dict[str, float]:
        """Where the demonstrations began, or failing that the middle of where they were."""
        key = self._measured
        why = "give --dataset for where they began"
        if self._data_set:
            try:
                starts = self._data_set.starts(key, len(self._vectors[key].names))
            except InputError as error:
                why = f"their first frames cannot be read: {error}"
            else:  # a pose that the arm has had; the joints' medians need not be one
                distances = np.abs(starts - np.median(starts, axis=0)).sum(axis=1)
                what = f"the arm starts as the most typical of {len(starts)} demonstrations did"
                self._draft.assume(what, START)
                return self._radians(key, starts[distances.argmin()])
        if (middle := _middle(self._vectors[key].statistics)) is None:
            self._draft.guess(f"the arm starts at zero, as there are no statistics; {why}", START)
            return {}
        self._draft.assume(f"the arm starts in the middle of the demonstrations; {why}", START)
        return self._radians(key, middle)

    def _set_joints(self) -> None:
        robot = self._robot
        start = self._start()
        unobserved = _middle(self._vectors[ACTION].statistics)
        start = ({} if unobserved is None else self._radians(ACTION, unobserved)) | start
        names = dict.fromkeys(name for each in self._vectors.values() for name in each.joints)
        for name in names:
            at = robot.index(name)
            default = start.get(name, 0.0)
            # A real arm rests on its end stops, a little past the model's. Far past is refused.
            inside = float(np.clip(default, *robot.joint_range[at]))
            default = inside if abs(inside - default) <= FAR_OUTSIDE else default
            stated = robot.safe_kp[at] > 0 and not np.isnan(robot.safe_kd[at])
            kp, kd = (
                (float(robot.safe_kp[at]), float(robot.safe_kd[at])) if stated else (None, None)
            )
            default = np.trunc(default * 1e4).item() / 1e4
            self._draft.joints.append({"name": name, "default": default, "kp": kp, "kd": kd})
        if any(joint["kp"] for joint in self._draft.joints):
            self._draft.assume("the gains are the robot file's safe_kp and safe_kd", "--gains")

    def state_term(self) -> Entry:
        units = self._units[STATE]
        term = self._entry(STATE, offset=-units.offset, scale=1 / units.scale)
        bounds = self._bounds(STATE)
        return pruned(term="joint_pos", **term, clip=bounds, clip_after_scale=bool(bounds) or None)

    def action(self) -> Entry:
        units = self._units[ACTION]
        group = self._entry(ACTION, offset=units.offset, scale=units.scale)
        return pruned(clip=self._bounds(ACTION), groups=[{"type": "position", **group}])

    def _entry(self, key: str, **columns: Floats) -> Entry:
        joints = self._vectors[key].joints
        rounded = {name: [float(f"{x + 0.0:.10g}") for x in row] for name, row in columns.items()}
        return pruned(joints=None if joints == self._draft.joint_names else joints, **rounded)

    def _bounds(self, key: str) -> dict[str, list[float]]:
        pairs = zip(self._vectors[key].joints, self._units[key].bounds.tolist(), strict=True)
        return {joint: pair for joint, pair in pairs if np.isfinite(pair).all()}


def _require_positions(names: list[str]) -> None:
    if any(name.startswith(FORMER_PREFIX) for name in names):
        raise InputError(
            f"begin with {FORMER_PREFIX}, so they are of LeRobot's calibration before mid-2025, "
            "whose zeros and directions differ; record and train again with a current LeRobot"
        )
    # Without a dot, a name is a motor's. `ee.x`, `x.vel` and `delta_x` are a tool's or a base's.
    others = [n for n in names if n.startswith("delta_") or "." in n.removesuffix(".pos")]
    if others:
        raise InputError(
            f"{listed(others)}: only joint positions are imported; train on a data set whose state "
            "and action are the motors' `.pos`"
        )


def _largest(statistics: Statistics) -> Floats | None:
    """Each joint's greatest magnitude, or as much as it must at least have been.

    No value can be below the root mean square, sqrt(mean^2 + std^2), in every frame.
    """
    known = [np.abs(values) for name, values in statistics.items() if name[:1] == "q"]
    known += [np.abs(statistics[name]) for name in ("min", "max") if name in statistics]
    if not known and {"mean", "std"} <= statistics.keys():
        known = [np.hypot(statistics["mean"], statistics["std"])]
    return np.max(known, axis=0).astype(float) if known else None


def _middle(statistics: Statistics) -> Floats | None:
    for names in (("mean",), ("q50",), ("q10", "q90"), ("q01", "q99"), ("min", "max")):
        if set(names) <= statistics.keys():
            return np.asarray(np.mean([statistics[name] for name in names], axis=0), float)
    return None
