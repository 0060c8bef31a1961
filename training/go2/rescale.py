"""Removes a steady error in speed by rescaling the command inside the actor's first layer.

Rewards do that slowly, as one tick's action hardly shows in the speed.
"""

import numpy as np
import torch

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed
from training.go2 import conventions as go2
from training.go2.networks import Perceptron
from training.go2.walking import Walking

ROUNDS = 2
TICKS = 120
SETTLED = 55  # ticks after a new command, from which the speed counts
MIN_SAMPLES = 200
# In one round. A robot that is further off than this does not walk as it was trained to.
GAINS = (2 / 3, 1.5)
MAX_OFFSET = 0.2

_WIDTHS = {term.name: term.history * len(term.mirror.sign) for term in go2.TERMS}
_FIRST = sum(list(_WIDTHS.values())[: list(_WIDTHS).index("command")])
COMMAND = slice(_FIRST, _FIRST + _WIDTHS["command"])
"""Of the observation."""


def rescale(actor: Perceptron, task: Walking) -> bool:
    """Whether the actor was changed."""
    rounds: list[tuple[Floats, Floats]] = []
    for _ in range(ROUNDS):
        commands, speeds = _follow(actor, task)
        if len(commands) < MIN_SAMPLES:
            outcome = "not rescaled" + (" again" if rounds else "")
            print(f"too few robots held a command for its speed to be measured; {outcome}")
            break
        gains, offsets = response(commands, speeds)
        parts = zip(go2.RANGES, gains, offsets, strict=True)
        print("rescaled for", ", ".join(f"{n} = {a:.2f} command {b:+.2f}" for n, a, b in parts))
        if cut := np.extract(np.isin(gains, GAINS), list(go2.RANGES)).tolist():
            print(f"{listed(cut)}: further off than one round makes up for")
        undo(actor, gains, offsets)
        rounds.append((gains, offsets))
    if rounds:
        print(f"the bundle's ranges now act as {_reach(rounds)} did before; evaluate their ends")
    return bool(rounds)


def _reach(rounds: list[tuple[Floats, Floats]]) -> str:
    """The node clamps a command before the first layer, so it no longer keeps these from it."""
    ends = np.transpose(list(go2.RANGES.values()))
    for gains, offsets in reversed(rounds):
        ends = (ends - offsets) / gains
    return ", ".join(f"{n} {a:.2f} to {b:.2f}" for n, a, b in zip(go2.RANGES, *ends, strict=True))


def response(commands: Floats, speeds: Floats) -> tuple[Floats, Floats]:
    """The (3,) gains and offsets of a least-squares fit of speed = gain * command + offset.

    Both arguments are (samples, 3) twists. A symmetric actor can have an offset only in vx.
    """
    forward = np.c_[commands[:, 0], np.ones(len(commands))]
    _, offset = np.linalg.lstsq(forward, speeds[:, 0], None)[0]
    offsets = np.array([np.clip(offset, -MAX_OFFSET, MAX_OFFSET), 0.0, 0.0])
    # An axis that was never commanded keeps a gain of one.
    moments = (
        (commands * (speeds - offsets)).sum(axis=0) + 1.0,
        np.square(commands).sum(axis=0) + 1.0,
    )
    return np.clip(np.divide(*moments), *GAINS), offsets


@torch.no_grad()
def undo(actor: Perceptron, gains: Floats, offsets: Floats) -> None:
    """From now on it acts on a command as it did on `(command - offsets) / gains`."""
    first = actor.layers[0]
    first.weight[:, COMMAND] /= torch.from_numpy(gains).float()
    first.bias -= first.weight[:, COMMAND] @ torch.from_numpy(offsets / go2.STD[COMMAND]).float()


@torch.no_grad()
def _follow(actor: Perceptron, task: Walking) -> tuple[Floats, Floats]:
    """(samples, 3) twists, commanded and true, of robots that trot at a steady command."""
    held = np.zeros(len(task.command), int)
    rows = []
    with task.steady_commands():
        for _ in range(TICKS):
            ended = task.step(actor(torch.from_numpy(task.observation).float()).numpy()).ended
            held = (held + 1) * ~ended
            steady = (held >= SETTLED) & (go2.moving(task.command)[:, 0] > 0)
            rows.append(np.c_[task.command, task.plant.truth[:, [7, 8, 12]]][steady])
    found = np.vstack(rows)
    return found[:, :3], found[:, 3:]
