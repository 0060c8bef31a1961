"""The entry point of identification: it chooses a method, and adds the direct estimates."""

import hashlib
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from simreal_deploy.sim.draw import Draw
from simreal_deploy.sysid.core import direct
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.hanging import hangs
from simreal_deploy.sysid.core.method import Fit, Problem, load_method
from simreal_deploy.sysid.core.parameters import Space, key_of, select

IN_THE_AIR = "least-squares"
ON_THE_GROUND = "spi"
DIRECT = "reading the logs"
CHECKPOINT_FORMAT = 3  # raise it when a method changes the steps or the arrays that it saves


def identify(problem: Problem, work: FitContext, method: str = "") -> tuple[str, Fit]:
    """The name of the method that was used, and its fit."""
    if problem.given_robot:
        Draw(problem.base, problem.robot, 1)  # an error raised here names the world's file
    direct_words = [word for word in problem.words if direct.is_direct(key_of(word))]
    replayed_words = [word for word in problem.words if word not in direct_words]
    if not direct_words:
        return _fit_by_replay(problem, work, method)
    direct_fit = direct.estimate(
        problem.robot, problem.segments, select(problem.robot, direct_words, problem.base)
    )
    if not replayed_words:
        return DIRECT, direct_fit
    method, fit = _fit_by_replay(replace(problem, words=replayed_words), work, method)
    return method, _joined(fit, direct_fit)


def _fit_by_replay(problem: Problem, work: FitContext, method: str) -> tuple[str, Fit]:
    if method in ("", IN_THE_AIR):
        in_the_air, reason = hangs(problem.robot, problem.segments, problem.base)
        if not method:
            method = IN_THE_AIR if in_the_air else ON_THE_GROUND
            problem.say(f"the method is {method}, as {reason}; --method sets another")
        elif not in_the_air:
            problem.say(f"the base is held still in the air, though it seems that {reason}")
    fit = load_method(method)(problem, work)
    if (delta := fit.space.base.delta) and len(fit.space) and method != "heat":
        problem.say(f"{delta.file} was learnt for the values before this fit; learn it again")
    return method, fit


def _joined(fit: Fit, more: Fit) -> Fit:
    """One fit with the parameters of both. The scores and the groups are the first's."""
    first = fit.uncertainty
    second = more.uncertainty
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ("deviation", "low", "high", "at_bound", "unexcited")
    }
    return replace(
        fit,
        space=Space([*fit.space.parameters, *more.space.parameters], fit.space.base),
        values=np.concatenate([fit.values, more.values]),
        uncertainty=replace(first, **arrays),
        spread=None if fit.spread is None else np.concatenate([fit.spread, second.deviation]),
        notes=[*fit.notes, *more.notes],
    )


def fingerprint(problem: Problem, method: str) -> str:
    """A hash of everything that a fit depends on, to tell whether checkpoints are its own."""
    digest = hashlib.sha256()
    robot = problem.given_robot
    stated = [method, problem.words, problem.seed, problem.effort, sorted(problem.options.items())]
    stated += [CHECKPOINT_FORMAT]
    stated += [problem.base.content(), robot and robot.file.model_dump(), mujoco.__version__]
    digest.update(repr(stated).encode())
    for path in robot.source.files.values() if robot else ():
        digest.update(path.read_bytes())
    for log in problem.logs:
        digest.update(repr((log.joint_names, list(log.columns))).encode())
        for values in (log.time, *log.columns.values()):
            digest.update(values.tobytes())
    return digest.hexdigest()[:16]
