"""The method `actuator_net`: a network that predicts each motor's torque from a short history."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simreal_deploy.common.schema import Section
from simreal_deploy.sim.net_file import NetFile
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Fit, Problem, Score
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Uncertainty
from simreal_deploy.sysid.methods.actuator.features import WARM_UP, joint_segments, torques
from simreal_deploy.sysid.methods.actuator.learn import LINEAR, NOMINAL, TrainedNet, learn, rmse

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

SUFFIX = ".actuator.onnx"
MAX_COMPARED = 12  # joints
# These act between a logged command and a logged torque, so a network learns them too.
ABSORBED = (
    "command_delay",
    "state_delay",
    "kp_scale",
    "kd_scale",
    "servo_kp",
    "servo_kd",
    "saturation",
)


def fit(problem: Problem, work: FitContext) -> Fit:
    problem.settings(Section)
    if problem.words:
        problem.say("--fit has no effect on an actuator network")
    segments, assumptions = joint_segments(problem.logs, problem.given_robot)
    for note in assumptions:
        problem.say(note)
    net = learn(segments, work, problem.seed, problem.effort)
    for note in net.notes:
        problem.say(note)
    kept = [entry for entry in problem.base.entries() if entry.name not in ABSORBED]
    if absorbed := [entry.label for entry in problem.base.entries() if entry.name in ABSORBED]:
        problem.say(f"left out, as the network has learnt them: {', '.join(absorbed)}")
    if problem.base.delta:
        problem.say("left out, as it corrects the PD law and not this network: delta")
    file = NetFile.holding(Path(problem.output.name).stem + SUFFIX, net.data)
    space = Space([], World.of(kept, file))
    layout = net.layout
    errors = net.errors
    others = ", ".join(f"{name} {rmse(each):.3g}" for name, each in errors.items())
    return Fit(
        space=space,
        values=np.zeros(0),
        uncertainty=Uncertainty.of(space, np.zeros(0), np.zeros(0)),
        scores=[Score("joint torque", "N m", rmse(errors[NOMINAL]), rmse(errors[net.chosen]))],
        notes=[
            f"Held-out torque error, N m: {others}.",
            f"A {net.chosen} reads {layout.depth} samples, {1e3 * layout.spacing:g} ms apart. "
            "It was then trained again on all of the logs.",
            *(
                ["It does no better than a linear law of the same history."]
                if rmse(errors[net.chosen]) >= rmse(errors[LINEAR])
                else []
            ),
        ],
        comparisons=_comparisons(net),
        plots=functools.partial(_plots, net),
        files={problem.output.parent / file.file: net.data},
    )


def _comparisons(net: TrainedNet) -> list[Comparison]:
    """Each joint's first validation segment."""
    found = []
    for joint, (segment, *_) in list(net.validation.items())[:MAX_COMPARED]:
        time = segment.time[WARM_UP:]
        torque = torques([segment])
        errors = (net.errors[name][joint][: len(time)] for name in (NOMINAL, net.chosen))
        found.append(Comparison(joint, "N m", time, torque, *(torque + each for each in errors)))
    return found


def _plots(net: TrainedNet) -> list["Plot"]:
    from simreal_deploy.pages.plot import GOOD, MUTED, Plot  # Matplotlib is slow to load

    errors = net.errors
    own = net.errors[net.chosen]
    models = Plot("Held-out torque error of each model", "N m", rows=len(errors))
    colours = [GOOD if name == net.chosen else MUTED for name in errors]
    models.bars(list(errors), [rmse(each) for each in errors.values()], colours)
    joints = Plot("The network's, by joint", "N m", width=2, rows=len(own))
    joints.bars(list(own), [rmse({name: each}) for name, each in own.items()], [GOOD] * len(own))
    return [models, joints]
