"""Prints findings, for people or as JSON."""

import json
from collections.abc import Iterable, Sequence

from simreal_deploy.common.errors import Exit
from simreal_deploy.common.finding import Finding


def print_assumptions(assumptions: Iterable[str]) -> None:
    for text in assumptions:
        print(f"assumed: {text}", flush=True)


def report(
    found: Iterable[Finding],
    assumptions: Sequence[str],
    *,
    as_json: bool,
    failed: str = "",
    untried: str = "",
) -> Exit:
    """Each is printed as it is found. `untried` is why even no failure would not be a pass."""
    findings = []
    print_assumptions(() if as_json else assumptions)
    for finding in found:
        findings.append(finding)
        if not as_json:
            print(f"{finding.level:<8} {finding.kind}: {finding.text}", flush=True)
    failures = sum(finding.level == "failure" for finding in findings)
    failed = failed or f"{failures} to fix before torque is on"
    if as_json:
        entries = [finding._asdict() for finding in findings]
        passed = not (failures or untried)
        print(json.dumps({"passed": passed, "findings": entries, "assumed": assumptions}))
    else:
        print(f"failed: {failed}" if failures else untried or "passed")
    return Exit.FAULT if failures else Exit.DONE
