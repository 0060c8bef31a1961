"""Turns the relations of a group of columns, such as one term's, into findings."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simreal_deploy.analysis.mistakes.relation import Relation
from simreal_deploy.analysis.mistakes.replay import RELATIVE
from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure


def order_finding(moves: Mapping[str, str], order: Sequence[str], *, joints: bool) -> Finding:
    """`moves` gives, for each name in the wrong place, the one that training has there."""
    kind = "joint_order" if joints else "column_order"
    if set(moves) != set(moves.values()):
        places = listed(f"{right} for {name}" for name, right in moves.items())
        return failure("misplaced", f"training has {places}")
    pairs = sorted({tuple(sorted(pair)) for pair in moves.items()})
    if 2 * len(pairs) == len(moves) <= 12:
        swaps = "; ".join(" and ".join(pair) for pair in pairs)
        return failure(kind, f"these {'joints' if joints else 'columns'} are swapped: {swaps}")
    right = ", ".join(moves.get(name, name) for name in order)
    return failure(kind, f"the {kind.replace('_', ' ')} is wrong; training's is {right}")


def subject_of(what: str, names: Sequence[str], total: int) -> str:
    return what if len(names) == total else f"{what} ({listed(names)})"


def scale_findings(
    kind: str, what: str, relations: Mapping[str, Relation], total: int
) -> Iterator[Finding]:
    groups: dict[float, list[str]] = {}
    for name, relation in relations.items():
        if abs(relation.scale - 1) > RELATIVE:
            groups.setdefault(float(f"{1 / relation.scale:.3g}"), []).append(name)
    if len(groups) > 3:
        ratios = f"{min(groups):g} to {max(groups):g} times training's, by column"
        yield failure(kind, f"the scale of {what} is {ratios}")
        return
    for ratio, names in groups.items():
        subject = subject_of(what, names, total)
        size = abs(ratio)
        if ratio < 0:
            yield failure("sign", f"the sign of {subject} is flipped")
        if size != 1:
            times = float(f"{max(size, 1 / size):.3g}")
            in_degrees = math.isclose(times, math.degrees(1), rel_tol=0.01)
            hint = "; degrees for radians?" if in_degrees else ""
            how = f"{times:g} times too {'large' if size > 1 else 'small'}"
            yield failure(kind, f"the scale of {subject} is {how}{hint}")


def default_pose_finding(bundle: Mapping[str, float], training: Mapping[str, float]) -> Finding:
    values = [f"{n} {round(training[n], 3) + 0.0:g} (not {bundle[n]:g})" for n in sorted(training)]
    return failure("default_pose", f"the default pose differs; training's has {listed(values)}")


def nonaffine_findings(
    what: str, relations: Mapping[str, Relation], total: int
) -> Iterator[Finding]:
    """The findings of every relation that is not affine."""
    for kind in dict.fromkeys(relation.kind for relation in relations.values()):
        names = [name for name, relation in relations.items() if relation.kind == kind]
        subject = subject_of(what, names, total)
        if kind == "constant":
            yield failure("constant", f"training holds {subject} constant; the bundle does not")
        elif kind == "clipped":
            yield failure("clip", f"training clips {subject}, and the bundle less or not at all")
        elif kind == "unclipped":
            yield failure("clip", f"the bundle clips {subject}, and training less or not at all")
        elif kind == "filtered":
            weight = np.median([relations[name].scale for name in names])
            yield failure("filter", f"training filters {subject}, with weight {weight:.3g}")
        elif kind == "noise":
            yield failure("noise", f"{subject} is noisy in the trace; log with training noise off")
        elif kind == "none":
            keys = "check the motion's start, fps, joints, anchor and quaternion"
            remedy = keys if what.startswith("motion_") else "try `simreal import --trace`"
            text = f"{subject} differs in no known way; {remedy}"
            yield failure("unexplained", text)
