"""Parameter error after a given command sequence, against random commands, in hidden worlds.

A fit's error is the root mean square of (fitted - true) / search range, over the parameters in
which the hidden worlds differ. The figure is one less the ratio of the two arms' mean errors.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from hidden_worlds import (
    DURATION,
    FIRST,
    PIECE,
    make_logs,
    random_commands,
    subject,
    summary,
    trial,
)

from simreal_deploy.common.arrays import Flags, Floats

VARIED = ("command_delay", "bodies.", "joints.strength")
RESAMPLES = 10_000
AT_ONCE = 5  # worlds


def commands_of(path: Path) -> Floats:
    """A row for each of the policy's ticks."""
    from simreal_deploy.policy.command_sequence import CommandSequence

    policy = subject().policy
    sequence = CommandSequence.load(path, policy)
    return np.array([sequence.at(tick) for tick in range(round(DURATION / policy.period))])


def fit_all(output: Path, numbers: range, commands: Floats | None, piece: float) -> None:
    trials = []
    for first in range(0, len(numbers), AT_ONCE):
        some = numbers[first : first + AT_ONCE]
        random = np.array([random_commands(number, piece=piece) for number in some])
        logs = make_logs(some, random if commands is None else commands)
        for number, log in zip(some, logs, strict=True):
            trials.append(trial(number, log))
            output.write_text(json.dumps(trials, indent=1))
            print(f"world {number}: {trials[-1]['cpu']:.0f} CPU s", flush=True)
    print(summary(trials))


def compare(random: list[dict[str, Any]], explored: list[dict[str, Any]]) -> str:
    """Over the worlds that both have, with a paired bootstrap's 95% interval."""
    arms = [{each["world"]: each for each in arm} for arm in (random, explored)]
    worlds = sorted(arms[0].keys() & arms[1].keys())
    keys = np.array(random[0]["keys"])
    value, true, width = (
        np.array([[arm[world][name] for world in worlds] for arm in arms])
        for name in ("value", "truth", "range")
    )
    picks = np.random.default_rng(0).integers(len(worlds), size=(RESAMPLES, len(worlds)))

    def line(name: str, own: Flags) -> str:
        errors = np.sqrt(np.square((value - true) / width)[..., own].mean(axis=2))
        before, after = errors.mean(axis=1)
        again = errors[:, picks].mean(axis=2)
        again = np.maximum(again, 1e-12)  # a value at its bound can be fitted exactly
        low, high = np.quantile(1 - again[1] / again[0], [0.025, 0.975])
        gain = f"{1 - after / before:7.0%}  ({low:.0%} to {high:.0%})"
        return f"{name:24}{before:9.3%}{after:10.3%}{gain}"

    short = [sum(arm[w]["duration"] < DURATION - 0.1 for w in worlds) for arm in arms]
    return "\n".join(
        [
            f"{'error, of the range':24}{'random':>9}{'explored':>10}{'less':>7}",
            line("those that vary", np.array([key.startswith(VARIED) for key in keys])),
            line("all", np.ones(len(keys), bool)),
            *(line(key, keys == key) for key in dict.fromkeys(keys.tolist())),
            f"{len(worlds)} worlds; ended early: {short[0]} random, {short[1]} explored",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    fit = steps.add_parser("fit", help="fit one arm")
    fit.add_argument("json", type=Path)
    fit.add_argument("--commands", type=Path, help="unset: random ones")
    fit.add_argument("--piece", type=float, default=PIECE, help="s that a random command holds")
    fit.add_argument("--first", type=int, default=FIRST)
    fit.add_argument("--count", type=int, default=20)
    steps.add_parser("compare").add_argument("arms", type=Path, nargs=2, help="random, explored")
    args = parser.parse_args()
    if args.step == "fit":
        commands = commands_of(args.commands) if args.commands else None
        fit_all(args.json, range(args.first, args.first + args.count), commands, args.piece)
    else:
        print(compare(*(json.loads(path.read_text()) for path in args.arms)))


if __name__ == "__main__":
    main()
