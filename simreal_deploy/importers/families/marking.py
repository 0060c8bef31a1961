"""Says what was guessed, in a draft's assumptions and in its mark."""

import math
from collections.abc import Iterator

from simreal_deploy.common.errors import listed
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.families.choice import GOOD, WALKS, Choice
from simreal_deploy.importers.families.reading import Reading
from simreal_deploy.importers.families.settings import references
from simreal_deploy.importers.families.spellings import unknown_keys

MAX_LISTED = 20
_FAILS = (
    ", but it does not walk, so its terms are likely others: record them with `simreal capture`, "
    "or describe them for --family"
)
_OUTSIDE_TERMS = {"action_scale", "period", "observation_clip", "action_clip"}
_FOR_TERMS = [
    f"{term}_scale"
    for term in ("lin_vel", "ang_vel", "gravity", "euler", "joint_pos", "joint_vel", "command")
]
_SAID_ELSEWHERE = {"gait_period", "gait_frequency", "gait_standstill"}


def mark_as_guess(draft: Draft, choice: Choice) -> Draft:
    guess, error = choice
    title = guess.reading.description.title
    outcome = ""
    if not math.isnan(error):
        outcome = ", and it walks in a short trial" if error <= WALKS else _FAILS
    draft.assumptions += [*guess.assumptions, *_assumptions(guess.reading)]
    if GOOD < error <= WALKS:
        outcome += f", though {error:.0%} off its command"
        draft.assumptions += _command_scale_doubt(guess.reading)
    draft.guessed = f"no description covers this export; the layout of {title} fits{outcome}"
    draft.source = f"a fork of {title}"
    return draft


def _command_scale_doubt(reading: Reading) -> Iterator[str]:
    """legged_gym trains with the velocities' scales on the command, which some configs forget."""
    command, linear, angular = (
        reading.guesses.get(f"{name}_scale") for name in ("command", "lin_vel", "ang_vel")
    )
    if command and linear and angular and command != [linear, linear, angular]:
        trained = f"[{linear:g}, {linear:g}, {angular:g}]"
        yield (
            f"{reading.key('command_scale')} is training's, though legged_gym would have {trained} "
            f"(--term 'cmd={{scale: {trained}}}')"
        )


def mark_unknown_keys(draft: Draft, reading: Reading) -> Draft:
    """A description that the user chose is a guess too, while it leaves such keys out."""
    if unknown := unknown_keys(reading):
        draft.guessed = (
            f"{draft.source} does not read {listed(unknown, MAX_LISTED)}, which may change the "
            "controller; if not, list them under `ignore`"
        )
    return draft


def note_unused_scales(draft: Draft, reading: Reading) -> None:
    """These settings act only through a term that refers to them."""
    used = references(reading.description.model_dump())
    for name in _FOR_TERMS:
        if name not in used and reading.values.get(name) not in (None, 1):
            draft.assume(f"{reading.key(name)} has no effect", f"refer to ${name} in a term")


def _assumptions(reading: Reading) -> Iterator[str]:
    description = reading.description
    usual = Reading.exact(description, reading.config).keys
    if spelt := [
        f"{key} as {name}" for name, key in reading.keys.items() if usual.get(name) != key
    ]:
        yield f"the config is read with {', '.join(spelt)} (--family)"
    used = references([description.terms[label] for label in description.labels])
    used |= references([description.values.get(name) for name in used - set(reading.guesses)])
    names = sorted((used | _OUTSIDE_TERMS) - _SAID_ELSEWHERE - set(reading.guesses))
    values = {name: description.values.get(name) for name in names}
    if texts := [
        f"{name} {value}" for name, value in values.items() if value and not references(value)
    ]:
        yield f"the files do not state {', '.join(texts)} (--family, --term, --rate)"
    if unknown := unknown_keys(reading):
        keys = listed(unknown, MAX_LISTED)
        yield f"these keys are not read, though they may change the controller: {keys} (--family)"
