"""The chord that switches to a policy, from the state machine in Unitree's config.yaml."""

import re
from pathlib import Path, PurePosixPath

from simreal_deploy.common.chords import parse_chord
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export, at_or_above

# In `LT(2s) + down.on_pressed`, the time and the edge. Here every motion's chord is held instead.
_TIMING = re.compile(r"\([\d.]+s\)|\.(on_)?pressed")


def read_chord(draft: Draft, export: Export, run: Path, state: str | None) -> None:
    """`state` runs the policy in the folder `run`. Unset: the one whose `policy_dir` is there."""
    path = at_or_above(run, "config.yaml")
    machine = export.document(path).get("FSM") if path else None
    if not isinstance(machine, dict):
        return
    states = {str(name): entry for name, entry in machine.items() if isinstance(entry, dict)}
    # The controller takes the newest run in `policy_dir`, unless that is a run itself.
    fitting = [
        name
        for name, entry in states.items()
        if PurePosixPath(str(entry.get("policy_dir", "/"))).name in (run.name, run.parent.name)
        and "motion_file" not in entry
    ]
    state = state or (fitting[0] if len(fitting) == 1 else None)
    tables = [entry.get("transitions") for entry in states.values()]
    written = [str(each[state]) for each in tables if isinstance(each, dict) and state in each]
    for text in written:
        try:
            draft.chord = parse_chord(_TIMING.sub("", text))
        except InputError:
            continue
        return
    if written:
        what = (
            f"its chord, {written[0]}, is none that a policy can have here, so it gets a free one"
        )
        draft.assume(what, "simreal run --chord")
