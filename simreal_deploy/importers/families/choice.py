"""Chooses among the readings that fit a network's size."""

import contextlib
import json
import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.families.build import build
from simreal_deploy.importers.families.forks import Guess
from simreal_deploy.importers.families.reading import WrongSize
from simreal_deploy.importers.families.trial import can_walk, tracking_error, trial_policy
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot

MAX_TRIALS = 80
# Tracking errors, as fractions of the command.
GOOD = 0.3  # no other layout is tried
WALKS = 0.7  # a robot that only stands has 1
ALIKE = 0.1  # a smaller difference does not outweigh nearness
_SLIGHT = {"source", "fill", "clip", "start", "command", "held_joints", "standstill"}


class Choice(NamedTuple):
    guess: Guess
    error: float
    """Of its trial: infinite after a fall, and NaN where there was none."""


def walking_error(draft: Draft, robot: Robot) -> float:
    """NaN if the draft cannot be tried."""
    with (
        tempfile.TemporaryDirectory(prefix="simreal-trial-") as folder,
        contextlib.suppress(InputError),
    ):
        return _error(trial_policy(draft, robot, Path(folder)))
    return math.nan


def _error(policy: Policy) -> float:
    return tracking_error(policy) if can_walk(policy) else math.nan


def choose(guesses: list[Guess], network: OnnxFile, export: Export, robot: Robot) -> Choice | None:
    """The nearest guess that fits, unless another follows the command clearly better."""
    tried: list[Choice] = []
    unfinished: list[Choice] = []  # importing such a guess tells the user what is wrong
    good = None
    wrong_sizes = set()
    with tempfile.TemporaryDirectory(prefix="simreal-trial-") as folder:
        seen = set()
        for guess in guesses:
            shape = guess.group[0], guess.reading.guesses.get("wheel_positions")
            if good not in (None, guess.group) or shape in wrong_sizes:
                continue
            try:
                draft = build(guess.reading, network, export, robot, tentative=True)
            except InputError as error:
                if isinstance(error, WrongSize):
                    wrong_sizes.add(shape)
                continue
            if (key := json.dumps(_essence(draft.document()), sort_keys=True)) in seen:
                continue
            seen.add(key)
            try:
                policy = trial_policy(draft, robot, Path(folder))
            except InputError:
                unfinished.append(Choice(guess, math.nan))
                continue
            tried.append(Choice(guess, _error(policy)))
            if tried[-1].error <= GOOD:
                good = guess.group
            if len(tried) == MAX_TRIALS or math.isnan(tried[0].error):
                break
    walking = [each for each in tried if each.error <= WALKS]
    least = min((each.error for each in walking), default=0.0)
    best = [each for each in walking if each.error <= least + ALIKE]
    standing = [each for each in tried if math.isfinite(each.error)]
    return next(iter(best + standing + tried + unfinished), None)


def _essence(value: Any) -> Any:
    """Without what a trial would hardly show."""
    if isinstance(value, dict):
        return {key: _essence(item) for key, item in value.items() if key not in _SLIGHT}
    return [_essence(item) for item in value] if isinstance(value, list) else value
