"""Fits most spans of the logs, keeps the effects that help on the others, then fits them all."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Comparison, Fit, Problem, Score
from simreal_deploy.sysid.core.parameters import Space, select
from simreal_deploy.sysid.core.replayer import max_delay
from simreal_deploy.sysid.methods.least_squares.budget import Budget
from simreal_deploy.sysid.methods.least_squares.descent import (
    PRIOR,
    best_move,
    descend,
    quadratic,
    scan,
)
from simreal_deploy.sysid.methods.least_squares.finish import finish
from simreal_deploy.sysid.methods.least_squares.limbs import Limbs
from simreal_deploy.sysid.methods.least_squares.measures import POSITION, TEMPERATURE, measures_for
from simreal_deploy.sysid.methods.least_squares.model_selection import Rung, ladder
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective, apart
from simreal_deploy.sysid.methods.least_squares.spans import Spans

SPAN, WARMING_SPAN = 2.0, 60.0  # s at most; heat takes long to show
PROBED = 6  # spans
# What may leak between limbs that are changed in one replay: for the intervals; for a descent,
# whose every step is checked.
EXACT = 0.02
ROUGH = 0.15
CHOOSING = 0.6  # of the budget; the rest is for the last fit, on all spans
RUNG_STEPS, FIRST_RUNG, LAST_STEPS = 4, 2, 5  # to plan for; the first rung counts as so many
WORTHWHILE = 0.02  # of the held-back error, which an effect must take off to be kept
SURE = 0.95
MOST_PLOTS = 12


class Candidate(NamedTuple):
    effects: Rung
    space: Space
    shares: Floats
    sizes: Floats
    """(measures, clips) errors on the held-back spans."""
    errors: Floats
    """(measures,) root mean squares."""

    def beats(self, other: "Candidate", enough: float) -> bool:
        """By this share of the error; or by less, where the spans agree that it is no chance."""
        gains = ((other.sizes - self.sizes) / other.sizes.mean(axis=1, keepdims=True)).mean(axis=0)
        if (freedom := len(gains) - 1) > 0:
            chance = special.stdtrit(freedom, SURE) * gains.std() / np.sqrt(freedom)
            enough = float(np.clip(chance, enough / 4, enough))
        return bool(gains.mean() > enough)


def fit(problem: Problem, work: FitContext) -> Fit:
    if problem.options:
        raise InputError("least-squares has no settings; leave it out", field="--set")
    return _ModelSelection(problem, work).run()


class _ModelSelection:
    def __init__(self, problem: Problem, work: FitContext) -> None:
        self._problem = problem
        self._work = work
        robot = problem.robot
        given = {"the given parameters": list(problem.words)}
        self._rungs = [given] if problem.words else ladder(robot, problem.logs)
        self._parts = FIRST_RUNG + len(self._rungs) - 1
        self._budget = Budget(robot, work, problem.effort)
        first = self._select(self._rungs[0])
        widest = self._select({name: words for rung in self._rungs for name, words in rung.items()})
        self._measures = measures_for(widest, problem.runs)
        cut = functools.partial(Spans, robot, problem.runs, max_delay(widest), problem.seed)
        self._spans = cut(WARMING_SPAN if TEMPERATURE in self._measures else SPAN)
        probe = JointObjective(work, first, self._spans.fitted(PROBED), self._measures)
        self._limbs = apart(probe, Limbs(robot), EXACT)
        self._rough = apart(probe, Limbs(robot, by_joint=True), ROUGH) or self._limbs
        # What is kept has to be fitted along with each later effect.
        each = [
            JointObjective(work, s, probe.clips, self._measures, self._rough)
            for s in (first, widest)
        ]
        replays = RUNG_STEPS * self._parts * (2 * each[0].replays + each[1].replays) / 3
        most = self._budget.clips(CHOOSING, replays, probe.clips)
        if len(self._spans) > 2 * most and TEMPERATURE not in self._measures:
            self._spans = cut(SPAN / 2)  # twice as many show more kinds of motion
            most = self._budget.clips(CHOOSING, replays, self._spans.fitted(1))
        self._fitted, self._held = (
            JointObjective(work, first, clips, self._measures, self._rough).tamed(
                first.to_unit(first.nominal)
            )
            for clips in (self._spans.fitted(most), self._spans.held(3 * most))
        )
        self._notes = [self._spans.wording(self._fitted.clips, self._held.clips)]

    def run(self) -> Fit:
        best = nominal = self._checked({}, Space([], self._problem.base), np.zeros(0))
        for number, rung in enumerate(self._rungs):
            trial = self._climb(best, rung, CHOOSING * (FIRST_RUNG + number) / self._parts)
            if not number or trial.beats(best, WORTHWHILE):
                best = self._pruned(trial, rung) if number else trial
            kept = ", ".join(name for name in rung if name in best.effects)
            verdict = (
                "left out" if not kept else "kept" + (f" {kept}" if kept != ", ".join(rung) else "")
            )
            error = f"{POSITION.scale * trial.errors[0]:.4g} {POSITION.unit}"
            self._notes.append(f"with {', '.join(rung)}: {error} held out; {verdict}")
        compared = self._comparisons(nominal, best)
        space = best.space
        misfits = functools.partial(JointObjective, self._work, space, measures=self._measures)
        replays = [misfits(self._fitted.clips, limbs=s).replays for s in (self._rough, self._limbs)]
        most = self._budget.clips(1.0, LAST_STEPS * replays[0] + replays[1], self._fitted.clips)
        clips = self._spans.all(max(most, len(self._fitted.clips)))
        rough = misfits(clips, limbs=self._rough).tamed(best.shares)
        exact = misfits(rough.clips, limbs=self._limbs)
        values, uncertainty, notes = finish(rough, exact, best.shares, self._budget)
        seconds = self._spans.seconds(rough.clips)
        again = f"the values were then fitted again on {seconds:.3g} s, from held-out spans too"
        pairs = zip(self._measures, nominal.errors, best.errors, strict=True)
        return Fit(
            space=space,
            values=values,
            uncertainty=uncertainty,
            scores=[Score(f"{m.name} RMSE", m.unit, m.scale * a, m.scale * b) for m, a, b in pairs],
            notes=[*self._notes, again, *notes],
            comparisons=compared,
        )

    def _select(self, effects: Rung) -> Space:
        words = [word for words in effects.values() for word in words]
        return select(self._problem.robot, words, self._problem.base)

    def _climb(self, last: Candidate, rung: Rung, until: float) -> Candidate:
        space = self._select(last.effects | rung)
        doing = ", ".join(rung)
        misfit = self._fitted.on(space)
        shares = space.to_unit(space.nominal)
        shares[: len(last.space)] = last.shares
        shares = scan(misfit, shares, np.arange(len(last.space), len(space)))
        steps = self._budget.steps(until, misfit)
        shares = descend(misfit, shares, steps, stepped=lambda: self._budget.show(doing))
        self._budget.show(doing, at_least=until)
        return self._checked(last.effects | rung, space, shares)

    def _pruned(self, full: Candidate, rung: Rung) -> Candidate:
        """Without the effects that the others can make up for. One linearization serves all.

        This also undoes a gain that came only from the further steps of descent.
        """

        def bowl() -> dict[str, Floats]:
            local = self._fitted.on(full.space).linearize(full.shares)[0]
            return dict(zip("HG", quadratic(full.space, local, full.shares), strict=True))

        found = self._work.remember(bowl)
        best = full
        for name in reversed(rung):
            effects = {effect: words for effect, words in best.effects.items() if effect != name}
            space = self._select(effects)
            kept = np.isin(full.space.labels, space.labels)
            back = (full.space.to_unit(full.space.nominal) - full.shares) * ~kept
            slope = (found["G"] + found["H"] @ back)[kept]
            here = full.shares[kept]
            move = best_move(found["H"][np.ix_(kept, kept)], slope, here, PRIOR)
            trial = self._checked(effects, space, here + move)
            best = best if full.beats(trial, WORTHWHILE / 2) else trial
        return best

    def _checked(self, effects: Rung, space: Space, shares: Floats) -> Candidate:
        held = self._held.on(space)
        found = self._work.remember(lambda: dict(zip("SE", held.judge(shares), strict=True)))
        return Candidate(effects, space, shares, found["S"], found["E"])

    def _comparisons(self, before: Candidate, after: Candidate) -> list[Comparison]:
        """Each joint over the held-back span in which it moves most."""
        held = self._held.clips
        names = self._problem.robot.joint_names
        measured = held.measured["joint_pos"]
        travel = np.nansum(np.abs(np.diff(measured, axis=1)), axis=1)
        joints = np.sort(np.argsort(-travel.max(axis=0), kind="stable")[:MOST_PLOTS])
        used, places = np.unique(travel.argmax(axis=0)[joints], return_inverse=True)
        clips = held.take(used)

        def replay(each: Candidate) -> dict[str, Floats]:
            values = each.space.from_unit(each.shares)[None]
            return self._work.play(each.space, values, clips, ["joint_pos"])

        old, new = (
            self._work.remember(functools.partial(replay, each))["joint_pos"][0]
            for each in (before, after)
        )
        times = clips.origins[:, 1:] + held.period * held.stride * np.arange(measured.shape[1])
        units = np.where(self._problem.robot.slides, "m", "rad")
        return [
            Comparison(
                names[joint],
                str(units[joint]),
                times[clip],
                *(rows[clip, :, joint] for rows in (clips.measured["joint_pos"], old, new)),
            )
            for joint, clip in zip(joints, places, strict=True)
            if travel[:, joint].any()
        ]
