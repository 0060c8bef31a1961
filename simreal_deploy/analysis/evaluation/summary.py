"""What many episodes come to."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.episode import Episode

CONFIDENCE = 0.95


class Metric(NamedTuple):
    title: str
    unit: str
    """`%` shows a fraction."""
    low_is_bad: bool = False

    def number(self, value: float) -> str:
        if self.unit == "%":
            return f"{round(value, 3) + 0.0:.1%}"  # never -0.0%
        return f"{float(f'{value:.3g}'):g} {self.unit}"


MEASURES = {
    "velocity_error": Metric("velocity error", "m/s"),
    "turn_error": Metric("turn rate error", "rad/s"),
    "goal_error": Metric("distance from the goal", "m"),
    "tracking_error": Metric("error from the motion", "rad"),
    "torque_margin": Metric("torque margin", "%", low_is_bad=True),
    "torque_clamps": Metric("ticks clamped by torque", "%"),
    "position_clamps": Metric("ticks clamped by position", "%"),
    "speed_clamps": Metric("ticks clamped by speed", "%"),
    "mean_power": Metric("mean power", "W"),
    "peak_power": Metric("peak power", "W"),
    "peak_temperature": Metric("peak temperature", "C"),
}


@dataclass(frozen=True)
class Statistics:
    mean: float
    p95: float
    """95% of the episodes were this good or better."""
    worst: float


@dataclass(frozen=True)
class JointLoad:
    name: str
    peak_torque: float
    """N m or N."""
    max_torque: float | None


@dataclass(frozen=True, kw_only=True)
class Summary:
    episodes: int
    survived: int
    survival: float
    survival_interval: tuple[float, float]
    causes: dict[str, int]
    measures: dict[str, Statistics]
    """Of the survivors, as a fall says little about walking. Temperature is of all episodes."""
    joints: list[JointLoad]
    """Of the survivors."""

    @classmethod
    def of(cls, episodes: Sequence[Episode], robot: Robot) -> "Summary":
        survivors = [episode for episode in episodes if not episode.fell]
        measures = {}
        for name, measure in MEASURES.items():
            if values := measured(episodes if name == "peak_temperature" else survivors, name):
                tail = np.percentile(values, [5, 0] if measure.low_is_bad else [95, 100])
                measures[name] = Statistics(float(np.mean(values)), *tail.tolist())
        peaks = map(max, zip(*(episode.peak_torque for episode in survivors), strict=True))
        limits = [limit if limit < math.inf else None for limit in robot.max_torque.tolist()]
        causes = collections.Counter(episode.cause for episode in episodes if episode.cause)
        return cls(
            episodes=len(episodes),
            survived=len(survivors),
            survival=len(survivors) / len(episodes),
            survival_interval=wilson_interval(len(survivors), len(episodes)),
            causes=dict(causes.most_common()),
            measures=measures,
            joints=list(map(JointLoad, robot.joint_names, peaks, limits)),
        )


def measured(episodes: Sequence[Episode], name: str) -> list[float]:
    """One of `MEASURES`, from each episode that has it."""
    if name.endswith("_clamps"):
        return [episode.clamps[name.removesuffix("_clamps")] for episode in episodes]
    return [value for episode in episodes if (value := getattr(episode, name)) is not None]


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Unlike the normal approximation, it has a width when all succeed."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return centre - half if successes else 0.0, centre + half if successes < trials else 1.0
