"""The method `delta`: a learnt torque that corrects what a fitted world still gets wrong."""

import numpy as np
from pydantic import Field

from simreal_deploy.common.schema import Section
from simreal_deploy.pages.output import require_new
from simreal_deploy.sim.delta_file import DeltaFile
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Fit, Problem
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Uncertainty
from simreal_deploy.sysid.methods.delta.dataset import clip_dataset, correctable_joints
from simreal_deploy.sysid.methods.delta.learn import learn
from simreal_deploy.sysid.methods.delta.validation import comparisons, replay_errors, scores

SUFFIX = ".delta.onnx"
SMALL_GAIN = 0.2  # of the error; validation clips lie between training ones, which is optimistic


class DeltaSettings(Section):
    clip: float | None = Field(None, ge=0.3, le=10.0)
    """s of each replay. Unset: by whether the robot is on the ground."""
    trust_odom: bool = False
    """Start from the log's base velocity, as from motion capture, in place of an estimate."""


def fit(problem: Problem, work: FitContext) -> Fit:
    robot = problem.robot
    settings = problem.settings(DeltaSettings)
    base = problem.base
    path = problem.output.with_name(problem.output.stem + SUFFIX)
    if path.exists():
        require_new(path)
    if problem.words:
        problem.say("--fit has no effect on a delta model")
    if base.delta:
        problem.say(f"the new delta model takes the place of {base.delta.file}")
        base = base.model_copy(update={"delta": None})
    if not (any(base.entries()) or base.actuator_net):
        problem.say("the model is corrected as it is; a --world that was fitted first does better")
    work.progress(0.0, "cutting clips")
    uncorrected = Space([], base)
    clips, note = clip_dataset(
        problem, work, uncorrected, settings.clip, trust_odom=settings.trust_odom
    )
    data = learn(problem, work, base, clips.training, correctable_joints(problem, clips.training))
    file = DeltaFile.holding(path.name, data)
    space = Space([], base.model_copy(update={"delta": file}))
    work.progress(0.95, "checking on held-out clips")
    before, after = (replay_errors(work, each, clips.validation) for each in (uncorrected, space))
    bounds = file.open().layout.bound
    found = scores(before, after)
    warning = (
        f"It removes less than {SMALL_GAIN:.0%} of the error, so it may do worse on other motions "
        "than the world without it. Compare the two on another recording."
    )
    return Fit(
        space=space,
        values=np.zeros(0),
        uncertainty=Uncertainty.of(space, np.zeros(0), np.zeros(0)),
        scores=found,
        notes=[
            note,
            f"The correction is bounded at {min(bounds):.2g} to {max(bounds):.2g} N m, by joint, "
            "and fades outside the torques, speeds and positions of these logs.",
            *([warning] if found[0].after > (1 - SMALL_GAIN) * found[0].before else []),
        ],
        comparisons=comparisons(robot, clips.validation, before, after),
        files={path: data},
    )
