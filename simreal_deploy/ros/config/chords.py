"""Gives each policy of a run its own chord."""

from collections.abc import Mapping

from simreal_deploy.common.chords import POLICY_CHORDS, WALK, parse_chord
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.policy.contract import Contract
from simreal_deploy.teleop.pad import HOLD_TIME


def parse_chords(text: str) -> dict[str, str]:
    """By policy, from words such as `kick=r1+up`."""
    chords = {}
    with located(field="chord"):
        for word in text.split():
            name, named, chord = word.partition("=")
            if not named:
                raise InputError(f"{word!r} names no policy; write NAME=CHORD, as in kick=r1+up")
            chords[name] = parse_chord(chord)
    return chords


def bind_chords(contracts: Mapping[str, Contract], given: str) -> dict[str, str]:
    """The user's choice, or else the bundle's if it is free, or else the first free one.

    The order of `contracts` decides, so the same command always gives the same chords.
    """
    chords = parse_chords(given)
    walker = _walker(contracts)
    for name, chord in chords.items():
        if name not in contracts:
            raise InputError(unknown("policy", name, contracts), field="chord")
        if chord == WALK and name != walker:
            raise InputError(f"{WALK} goes back to walking; give {name} another", field="chord")
    if twice := repeated(chords.values()):
        raise InputError(f"two policies have {twice}; give each its own", field="chord")
    for name, contract in contracts.items():
        if contract.chord and contract.chord not in (WALK, *chords.values()):
            chords.setdefault(name, contract.chord)
    if walker:
        chords.setdefault(walker, WALK)
    free = [chord for chord in POLICY_CHORDS if chord not in (WALK, *chords.values())]
    chords.update(zip([name for name in contracts if name not in chords], free, strict=False))
    return {name: chords[name] for name in contracts if name in chords}


def describe_chords(contracts: Mapping[str, Contract], chords: Mapping[str, str]) -> list[str]:
    """A line for each chord."""
    walker = _walker(contracts)
    lines = [f"{WALK.upper()} goes back to walking, with {walker}"] if walker else []
    for name, chord in chords.items():
        held = "" if contracts[name].command.kind == "twist" else f", held for {HOLD_TIME:g} s,"
        if chord != WALK:
            lines.append(f"{chord.upper()}{held} switches to {name}")
    return lines


def _walker(contracts: Mapping[str, Contract]) -> str | None:
    return next((name for name, each in contracts.items() if each.command.kind == "twist"), None)
