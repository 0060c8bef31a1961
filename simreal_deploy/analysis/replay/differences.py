"""Says where two results of one tick differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import listed
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.command import COMMAND_ROWS, MotorCommand


def same(recorded: Floats, replayed: Floats) -> bool:
    """Bit for bit, but for the sign of a zero."""
    return bool(np.array_equal(recorded, replayed, equal_nan=True))


def _columns(policy: Policy) -> list[tuple[str, str]]:
    """The term and the name of each value of an observation."""
    return [
        (
            observation.spec.terms[column.term].term,
            column.name + (f" of {column.age} ticks ago" if column.age else ""),
        )
        for observation in policy.observations.values()
        for column in observation.columns
    ]


def _largest(what: str, names: Sequence[str], recorded: Floats, replayed: Floats) -> Iterator[str]:
    unequal = ~((recorded == replayed) | (np.isnan(recorded) & np.isnan(replayed)))
    if not unequal.any():
        return
    at = int(
        np.argmax(np.where(unequal, np.nan_to_num(np.abs(replayed - recorded), nan=np.inf), -1))
    )
    text = (
        f"{what}: {names[at]} is {replayed[at]:.6g}, recorded {recorded[at]:.6g} "
        f"({replayed[at] - recorded[at]:+.2g})"
    )
    others = [names[index] for index in np.flatnonzero(unequal).tolist() if index != at]
    yield text + (f"; so do {listed(others, 3)} differ" if others else "")


def in_observation(original: Policy, policy: Policy, recorded: Floats) -> Iterator[str]:
    old = _columns(original)
    new = _columns(policy)
    replayed = policy.observation.astype(float)
    if replayed.size != recorded.size:
        sizes = (
            ", ".join(o.sizes() for o in each.observations.values()) for each in (policy, original)
        )
        yield "observation: it is {}, recorded {}".format(*sizes)
        return
    if moved := [at for at, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]]:
        yield "observation: value {} is {} {}, recorded {} {}".format(
            moved[0], *new[moved[0]], *old[moved[0]]
        )
    for term in dict.fromkeys(term for term, _ in new):
        own = [at for at, (name, _) in enumerate(new) if name == term]
        names = [new[at][1] for at in own]
        yield from _largest(f"term {term}", names, recorded[own], replayed[own])


def in_action(policy: Policy, recorded: Floats) -> Iterator[str]:
    if policy.action.size != recorded.size:
        yield f"action: it has {policy.action.size} values, recorded {recorded.size}"
    else:
        names = policy.contract.action_names
        yield from _largest("action", names, recorded, policy.action.astype(float))


def in_command(
    joints: Sequence[str], recorded: MotorCommand, motors: MotorCommand
) -> Iterator[str]:
    for row, old, new in zip(COMMAND_ROWS, recorded.data, motors.data, strict=True):
        yield from _largest(row, joints, old, new)
