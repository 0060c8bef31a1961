"""`simreal identify --method dropo`."""

import bisect
import functools
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.schema import Positive, Section
from simreal_deploy.sim.distribution import SIGMAS
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Fit, Problem
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.core.runs import Run, hold_back
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization, assess
from simreal_deploy.sysid.methods.dropo.likelihood import (
    Belief,
    DistributionBounds,
    Response,
    likeliest,
    probes,
)
from simreal_deploy.sysid.methods.dropo.search import ROUNDS, first_belief, search
from simreal_deploy.sysid.methods.dropo.validation import Validation
from simreal_deploy.sysid.methods.dropo.windows import (
    Windows,
    compared_signals,
    cut_windows,
    usable_runs,
    usual_horizon,
)
from simreal_deploy.sysid.methods.spi.footing import FOOTED

USUAL = ("command_delay", "joints.armature", "joints.damping", "joints.friction")
ROUND_STEPS = 400_000  # physics steps of one round
FEWEST, MOST = 60, 1600  # windows
SPANS = 16  # a count to aim for, of which a quarter is held back
BLOCKS = (4, 32)  # the fewest and most groups of windows that the intervals come from
PRECISION = 1e-4  # of a signal's change in a window: no replay is trusted further


class DropoSettings(Section):
    epsilon: Positive | None = None
    """One variance for every signal, in its own unit squared. Unset: each one's likeliest."""
    horizon: Positive | None = None
    """s of a window."""


def fit(problem: Problem, work: FitContext) -> Fit:
    settings = problem.settings(DropoSettings)
    robot = problem.robot
    runs = usable_runs(robot, problem.runs, problem.base, problem.say)
    words = problem.words or (
        *USUAL,
        *(["bodies.added_mass"] if FOOTED in runs[0].measured else []),
    )
    if not problem.words:
        problem.say(f"fitting {', '.join(words)}; --fit chooses others")
    space = select(robot, words, problem.base)
    horizon = settings.horizon or usual_horizon(runs)
    span = max(sum(run.duration for run in runs) / SPANS, 3 * horizon)
    spans, held_spans = hold_back(runs, span, seed=problem.seed)
    joints = len(robot.joint_names)
    steps = (1 + 2 * len(space) + joints) * max(horizon / robot.source.model.opt.timestep, 1.0)
    most = max(FEWEST, round(problem.effort * min(ROUND_STEPS / steps, MOST)))
    cut = functools.partial(
        cut_windows,
        robot,
        signals=compared_signals(runs),
        horizon=horizon,
        max_delay=max_delay(space),
        seed=problem.seed,
    )
    windows = cut(spans, most=most)
    held = cut(held_spans, most=max(FEWEST, most // 3))

    def respond(on: Windows, belief: Belief, within: Space = space) -> Response:
        def play() -> dict[str, Floats]:
            values = within.from_unit(probes(belief))
            ends = on.ends(work.play(within, values, on.clips, on.signals))
            nudged = on.ends(work.play(within, values[:1], on.nudged(), on.signals))
            return {"ends": np.concatenate([ends, nudged.reshape(-1, *ends.shape[1:])])}

        return Response.of(belief, work.remember(play)["ends"], on.logged)

    limits = _limits(space, windows, settings.epsilon)

    def searched(
        on: Windows, start: Belief, done: float, doing: str
    ) -> tuple[Belief, Response, bool]:
        def show(number: int) -> None:
            work.show(done + 0.45 * number / ROUNDS, f"{doing}, round {number + 1}")

        return search(functools.partial(respond, on), start, limits, show)

    belief, _, _ = searched(windows, first_belief(limits, joints), 0.0, "fitting")
    work.show(0.45, "checking on held-back spans")
    nothing = Space([], problem.base)
    plain = Belief(np.zeros(0), np.zeros(0), belief.epsilon, np.ones(joints))
    plain = likeliest(respond(windows, plain, nothing), plain, limits, 0.0)
    verdict = Validation(
        space, held, (plain, respond(held, plain, nothing)), (belief, respond(held, belief))
    )

    # A spread between runs shows in their number, so the held-back ones must count too.
    spans = sorted([*spans, *held_spans], key=lambda each: (each.path, each.rows.start))
    whole = cut(spans, most=most)
    belief, response, settled = searched(whole, belief, 0.55, "fitting all spans")
    values = space.from_unit(belief.mean)
    blocks = _blocks(runs, spans, whole)
    uncertainty = assess(space, values, _linearized(response, belief, blocks), PRIOR)
    spread = np.hypot(belief.sigma * (space.high - space.low), uncertainty.deviation)
    notes = [
        f"{len(windows.clips)} windows of {windows.clips.ticks * Plant.tick_of(robot)[1]:g} s were "
        f"fitted, and {len(held.clips)} others checked on; then {len(whole.clips)} from all spans.",
        *verdict.notes(belief, given=settings.epsilon is not None),
        *([f"The search had not come to rest after {ROUNDS} rounds."] if not settled else []),
    ]
    return Fit(
        space=space,
        values=values,
        uncertainty=uncertainty,
        spread=np.minimum(spread, _widest(problem, space, values)) * ~uncertainty.unexcited,
        scores=verdict.scores(),
        notes=notes,
        plots=functools.partial(verdict.plots, belief),
    )


def _limits(space: Space, windows: Windows, epsilon: float | None) -> DistributionBounds:
    power = np.square(np.nan_to_num(windows.changes)).mean(axis=0)
    least = np.maximum(PRECISION**2 * power, 1e-18)
    if epsilon:
        return DistributionBounds(space.to_unit(space.nominal), *np.full((2, len(least)), epsilon))
    return DistributionBounds(space.to_unit(space.nominal), least, np.full(len(least), np.inf))


def _blocks(runs: Sequence[Run], spans: Sequence[Run], windows: Windows) -> Indices:
    """A number for each window. What varies between runs makes those of one run err alike."""
    places = windows.clips.origins[:, 0].astype(np.intp)
    if len(runs) >= BLOCKS[0]:
        starts = sorted((run.path, run.rows.start) for run in runs)
        owners = [bisect.bisect(starts, (span.path, span.rows.start)) for span in spans]
        places = np.array(owners)[places]
    used, ranks = np.unique(places, return_inverse=True)
    return np.asarray(ranks * min(len(used), BLOCKS[1]) // len(used))


def _linearized(response: Response, belief: Belief, blocks: Indices) -> Linearization:
    white = response.whitening(belief)
    errors = (white @ response.errors(belief)[..., None])[..., 0]
    each = Linearization.of((white @ response.slopes).swapaxes(1, 2), errors)
    members = (blocks == np.unique(blocks)[:, None]).astype(float)
    return Linearization(*(np.tensordot(members, part, 1) for part in each))


def _widest(problem: Problem, space: Space, values: Floats) -> Floats:
    """The deviations at which a draw could take nearly all of a body's mass, or of a gain."""
    model = problem.robot.source.model
    found = np.where(space.low > 0, values, np.inf)
    masses = {model.body(at).name: model.body_mass[at] for at in range(1, model.nbody)}
    for at, parameter in enumerate(space.parameters):
        if parameter.entry.key == "bodies.added_mass":
            own = masses.get(parameter.entry.pattern, -parameter.low)
            found[at] = max(own + values[at], 0.0)
    return np.asarray(found / (SIGMAS + 1.0))
