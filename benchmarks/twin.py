"""A payload lands on a walking robot: how soon its twin warns, and how well it is weighed."""

import argparse
import time
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.rotations import GRAVITY
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.in_context.online import Online
from simreal_deploy.sysid.in_context.outing import Outing

ARRIVAL = (7.0, 9.0)  # s
DURATION = 19.5  # s
IN_TIME = 2.0  # s within which a warning has to come
AFTER = 10.0  # s after the payload at which the estimate is scored
CLOSE = 0.2  # the fraction by which the estimate may be off
AVERAGED = 6.0  # s of the gap that the baseline gets, which is the estimator's context


class Runs(NamedTuple):
    """Each but `time` is (samples, runs)."""

    time: Floats
    truth: Floats
    """kg that the root body has beyond the model's."""
    warned: Floats
    weight: Floats
    """kg: the downward force in the gap of a twin that no estimate has tuned."""
    estimate: Floats
    error: Floats
    """rad, RMS over the joints."""
    alive: Floats


def simulate(args: argparse.Namespace, first: int, payload: float) -> tuple[Runs, float]:
    """Also gives the CPU time of the twins and the estimator, over the time simulated."""
    subject = PolicyUnderTest(Sources(args.policy, args.robot))
    content = World.load(args.world).content()
    if payload:
        content["payload_time"] = {"uniform": ARRIVAL}
        content.setdefault("bodies", {}).setdefault("base", {})["added_mass"] = payload
    robot = subject.robot
    episodes = range(first, first + args.runs)
    world = parse(World, content)
    outing = Outing(subject, world, args.seed, episodes, rate=args.rate, odometry=not args.truth)
    rollout = outing.rollout
    twin = Twin(robot, None, args.runs)
    online = Online.load(args.estimator, robot) if payload and args.estimator else None
    column = ["added_mass" in label for label in online.estimate].index(True) if online else 0
    masses = rollout.plant.batch.expand("body_mass")[:, robot.root_body]
    rows = []
    times = []
    spent = 0.0
    while rollout.time < DURATION:
        if not outing.tick():
            continue
        began = time.process_time()
        seen = twin.corrections
        gap = twin.update(outing.state, rollout.applied)
        if online:
            online.observe(twin, outing.state, rollout.applied, gap)
        spent += time.process_time() - began
        if twin.corrections > seen:
            errors = twin.untuned.state.joint_pos - outing.state.joint_pos
            times.append(outing.state.time)
            rows.append(
                [
                    masses - robot.source.model.body_mass[robot.root_body],
                    [bool(text) for text in twin.alarm.warnings],
                    -twin.untuned.smoothed[:, -4] / GRAVITY,
                    online.values[:, column] if online else np.zeros(args.runs),
                    np.sqrt(np.square(errors).mean(axis=1)),
                    rollout.alive.copy(),
                ]
            )
    return Runs(np.array(times), *np.swapaxes(rows, 0, 1)), spent / DURATION / args.runs


def report_laden(runs: Runs, payload: float) -> None:
    delays = []
    rows = []
    for run in np.flatnonzero(runs.alive[-1]):
        truth = runs.truth[:, run]
        warned = runs.warned[:, run] > 0
        since = runs.time - runs.time[np.argmax(truth > truth[0] + payload / 2)]
        fresh = (since >= 0) & warned & ~np.roll(warned, 1)  # one that stood before is no news
        delays.append(since[fresh].min(initial=np.inf))
        pair = []
        for end in (-0.02, AFTER):
            at = np.searchsorted(since, end)
            span = (since <= end) & (since > end - AVERAGED)
            pair.append([truth[at], runs.estimate[at, run], runs.weight[span, run].mean(), 0.0])
        rows.append(pair)
    before, after = np.moveaxis(rows, 0, 2)
    print(
        f"{len(delays)} of {runs.alive.shape[1]} laden runs did not fall; "
        f"{np.sum(np.array(delays) <= IN_TIME)} warned within {IN_TIME:g} s, "
        f"median {np.median(delays):.2f} s, longest {max(delays):.2f} s"
    )
    for what, values in (("mass beyond the model's", after), ("its rise", after - before)):
        print(f"{what}, {AFTER:g} s later; truly {values[0].min():.2f} to {values[0].max():.2f} kg")
        for name, guess in zip(("estimator", "gap as weight", "nominal"), values[1:], strict=True):
            off = guess - values[0]
            print(
                f"  {name}: {np.sum(np.abs(off) <= CLOSE * values[0])} within {CLOSE:.0%}, "
                f"RMS {np.sqrt(np.square(off).mean()):.2f} kg, mean {off.mean():+.2f} kg, "
                f"worst {np.abs(off / values[0]).max():.0%}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--policy", default="go2_walk")
    parser.add_argument("--estimator", default="go2_walk", help="empty for none")
    parser.add_argument("--world", default="realistic")
    parser.add_argument("--payload", type=float, default=2.0, help="kg")
    parser.add_argument("--runs", type=int, default=30, help="with a payload, and as many without")
    parser.add_argument("--only", choices=["laden", "unladen"])
    parser.add_argument("--rate", type=float, help="Hz of the states; unset, the servo's")
    parser.add_argument("--truth", action="store_true", help="the simulator's base velocity")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.only != "unladen":
        runs, cost = simulate(args, 0, args.payload)
        report_laden(runs, args.payload)
        measured = "a twin with its estimator" if args.estimator else "a twin"
        print(f"{measured} takes {cost:.1%} of a core")
    if args.only != "laden":
        runs, cost = simulate(args, args.runs, 0.0)
        alarms = (runs.warned * runs.alive).any(axis=0).sum()
        minutes = runs.alive.mean() * args.runs * DURATION / 60
        error = np.sqrt(np.square(runs.error[runs.alive > 0]).mean())
        print(f"{alarms} of {args.runs} runs without a payload had a warning, in {minutes:.1f} min")
        print(f"{np.sum(runs.alive[-1] == 0)} of them ended early, and count only until then")
        print(f"a twin's joints are {1e3 * error:.0f} mrad off, RMS; it takes {cost:.1%} of a core")


if __name__ == "__main__":
    main()
