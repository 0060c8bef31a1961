"""`simreal identify --method actuator_net`."""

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
from simreal_deploy.sysid.methods.actuator.learn import LINEAR, NOMINAL, Learnt, learn, pooled
from simreal_deploy.sysid.methods.actuator.traces import WARM_UP, read_traces

if TYPE_CHECKING:
    from simreal_deploy.pages.plot import Plot

SUFFIX = ".actuator.onnx"
MAX_COMPARED = 12  # joints
# Between a logged command and a logged torque, so a network learns these too.
LEARNT = (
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
    read = [read_traces(log, problem.given_robot) for log in problem.logs]
    for note in dict.fromkeys(note for _, notes in read for note in notes):
        problem.say(note)
    traces = [trace for own, _ in read for trace in own]
    done = [0.0]

    def advance(share: float) -> None:
        done[0] += share
        work.show(done[0], "training")

    learnt = learn(traces, problem.seed, problem.effort, advance, work.remember)
    for note in learnt.notes:
        problem.say(note)
    kept = [entry for entry in problem.base.entries() if entry.name not in LEARNT]
    if twice := [entry.label for entry in problem.base.entries() if entry.name in LEARNT]:
        problem.say(f"left out, as the network has learnt them: {', '.join(twice)}")
    if problem.base.delta:
        problem.say("left out, as it corrects the PD law and not this network: delta")
    file = NetFile.holding(Path(problem.output.name).stem + SUFFIX, learnt.data)
    space = Space([], World.of(kept, file))
    layout = learnt.layout
    errors = learnt.errors
    others = ", ".join(f"{name} {pooled(each):.3g}" for name, each in errors.items())
    return Fit(
        space=space,
        values=np.zeros(0),
        uncertainty=Uncertainty.of(space, np.zeros(0), np.zeros(0)),
        scores=[
            Score("joint torque", "N m", pooled(errors[NOMINAL]), pooled(errors[learnt.chosen]))
        ],
        notes=[
            f"Held-back torque error, N m: {others}.",
            f"A {learnt.chosen} reads {layout.depth} samples, {1e3 * layout.spacing:g} ms apart. "
            "It was then trained again on all of the logs.",
            *(
                ["It does no better than a linear law of the same history."]
                if pooled(errors[learnt.chosen]) >= pooled(errors[LINEAR])
                else []
            ),
        ],
        comparisons=_comparisons(learnt),
        plots=functools.partial(_plots, learnt),
        files={problem.output.parent / file.file: learnt.data},
    )


def _comparisons(learnt: Learnt) -> list[Comparison]:
    """Each joint's first held-back trace."""
    found = []
    for joint, (trace, *_) in list(learnt.held.items())[:MAX_COMPARED]:
        time = trace.time[WARM_UP:]
        torque = trace.torque[WARM_UP:]
        errors = (learnt.errors[name][joint][: len(time)] for name in (NOMINAL, learnt.chosen))
        found.append(Comparison(joint, "N m", time, torque, *(torque + each for each in errors)))
    return found


def _plots(learnt: Learnt) -> list["Plot"]:
    from simreal_deploy.pages.plot import GOOD, MUTED, Plot  # Matplotlib is slow to load

    errors = learnt.errors
    own = learnt.errors[learnt.chosen]
    models = Plot("Held-back torque error of each model", "N m", rows=len(errors))
    colours = [GOOD if name == learnt.chosen else MUTED for name in errors]
    models.bars(list(errors), [pooled(each) for each in errors.values()], colours)
    joints = Plot("The network's, by joint", "N m", width=2, rows=len(own))
    joints.bars(list(own), [pooled({name: each}) for name, each in own.items()], [GOOD] * len(own))
    return [models, joints]
