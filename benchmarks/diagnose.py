"""`simreal diagnose` on bags of simulated runs in `realistic`, with one fault planted or none."""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.planted import FAULTS, Planted, possible, record_run

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.recording.reading.log import LogOptions
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources

LAYERS = {kind: layer for layer, kinds in FAULTS.items() for kind in kinds} | {"healthy": "none"}
COLUMNS = (*FAULTS, "none")


def plan(
    subjects: list[PolicyUnderTest], faulty: int, healthy: int
) -> list[tuple[PolicyUnderTest, str]]:
    """The layers take turns. Within one, each kind meets each robot before any pair comes again."""
    turns = []
    for kinds in FAULTS.values():
        pairs = [
            (subjects[(shift + place) % len(subjects)], kind)
            for shift in range(len(subjects))
            for place, kind in enumerate(kinds)
        ]
        turns.append(itertools.cycle([pair for pair in pairs if possible(*pair)]))
    runs = [next(turns[run % len(turns)]) for run in range(faulty)]
    return runs + [(subjects[run % len(subjects)], "healthy") for run in range(healthy)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--policy",
        nargs=2,
        action="append",
        metavar=("BUNDLE", "ROBOT"),
        help="may be repeated; unset, the two that ship",
    )
    parser.add_argument("--scale", type=float, default=0.5, help="of the faults' full sizes")
    parser.add_argument("--faulty", type=int, default=100)
    parser.add_argument("--healthy", type=int, default=68)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the bags, which are reused")
    parser.add_argument("--record-only", action="store_true")
    options = parser.parse_args()
    pairs = options.policy or [("go2_walk", "go2"), ("so101_reach", "so101")]
    subjects = [PolicyUnderTest(Sources(*pair)) for pair in pairs]
    table = Counter()
    runs = Counter()
    right = Counter()
    cost = 0.0
    for seed, (subject, kind) in enumerate(
        plan(subjects, options.faulty, options.healthy), options.seed
    ):
        with tempfile.TemporaryDirectory() as scratch:
            bag = (options.keep or Path(scratch)) / f"{seed}_{subject.profile.name}_{kind}"
            if not (note := bag.with_suffix(".json")).exists():
                planted = record_run(bag, subject, kind, seed, scale=options.scale)
                note.write_text(json.dumps(planted))
            if options.record_only:
                continue
            planted = Planted(*json.loads(note.read_text()))
            began = time.process_time()
            found = diagnose(survey_log(bag, LogOptions(), truth=False)).findings
            cost += time.process_time() - began
        layer = found[0].layer if found else "none"
        name = subject.profile.name
        table[LAYERS[kind], layer] += 1
        hit = layer == LAYERS[kind]
        scores = {kind: hit, name + (" (healthy)" if kind == "healthy" else ""): hit}
        if kind != "healthy":
            scores |= {"LAYER": hit, "KIND": bool(found) and found[0].kind == kind}
        if planted.joint:
            scores["JOINT"] = hit and found[0].joint == planted.joint
        runs.update(scores.keys())
        right.update(key for key, good in scores.items() if good)
        said = "; ".join(f"{each.kind} {each.joint or ''}".strip() for each in found)
        mark = "    " if hit else "MISS"
        what = f"{kind} {planted.joint or ''} {planted.size:.3g}"
        print(f"{mark} {seed} {name}: {what} -> {said}", flush=True)
    if options.record_only:
        return
    print("\nplanted     " + "".join(f"{each:>12}" for each in COLUMNS))
    for row in COLUMNS:
        print(f"{row:12}" + "".join(f"{table[row, each]:12}" for each in COLUMNS))
    print("\nfirst finding right")
    for key in sorted(runs):
        print(f"  {key:36}{right[key]:4} of {runs[key]}")
    print(f"{cost / table.total():.2f} s of CPU to read and diagnose a run")


if __name__ == "__main__":
    main()
