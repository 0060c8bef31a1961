"""Builds an observation from a framework's labelled terms."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned
from simreal_deploy.policy.contract import COMMAND_COLUMNS
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.robot.ik_spec import IkSpec

MAX_HISTORY = 1000
_VECTORS = ("base_lin_vel", "base_ang_vel", "base_lin_acc", "base_euler", "projected_gravity")
_WIDTHS = dict.fromkeys(_VECTORS, 3) | {
    "base_quat": 4,
    "motion_anchor_pos": 3,
    "motion_anchor_ori": 6,
    "motion_anchor_path": 3,
    "motion_anchor_axes": 6,
    "motion_phase": 1,
}


class HistoryBlock(NamedTuple):
    """Terms that share a history: `length` frames of them all, the oldest first."""

    terms: list[Entry]
    length: int = 1


def unknown_term(label: str, name: str, known: Iterable[str]) -> InputError:
    remedy = f"or say what it is with --term '{label}=TERM', or import with --trace"
    return InputError(f"{unknown('term', name, known)}; {remedy}")


def block(
    draft: Draft,
    label: str,
    translate: Callable[[], list[Entry]],
    arithmetic: Callable[[list[Entry]], list[Entry]] = list,
    length: int = 1,
) -> HistoryBlock:
    """One labelled term, which may be several of ours. `--term` overrides any part of it."""
    given = draft.overrides.take_term(label)
    length = given.pop("history", max(length, 1))
    if not isinstance(length, int) or not 1 <= length <= MAX_HISTORY:
        raise InputError(f"has a history of {length!r}; give 1 to {MAX_HISTORY} ticks")
    if "term" not in given:
        return HistoryBlock([term | given for term in arithmetic(translate())], length)
    parts = _given_terms(given.pop("term"))
    if any(part["term"] == "command" for part in parts) and not draft.command:
        draft.command = {"kind": "twist"}
    pairs = zip(arithmetic(parts), parts, strict=True)
    return HistoryBlock([term | part | given for term, part in pairs], length)


def _given_terms(given: object) -> list[Entry]:
    """What `--term` says that a label is: one term, or a list of them."""
    items: list[Any] = given if isinstance(given, list) else [given]
    parts = [{"term": item} if isinstance(item, str) else item for item in items]
    if not parts or not all(isinstance(part, dict) and "term" in part for part in parts):
        problem = "must name each term, as in 'LABEL=[NAME, {term: NAME, scale: 2}]'"
        raise InputError(problem, field="--term")
    return [part | {"term": str(part["term"])} for part in parts]


def _own_width(term: Entry) -> int | None:
    """A term's number of columns, where its own entry tells."""
    if term["term"] == "clock" and "select" not in term:
        return len(term.get("phases", [0])) * len(term.get("waves", ["sin", "cos"]))
    if term["term"] == "pose" and "select" not in term:
        return 6 if term.get("orientation") == "euler" else 7
    columns = term.get("select") or term.get("joints")
    return len(columns) if columns else term.get("size") or _WIDTHS.get(term["term"])


def input_size(draft: Draft, observation: Entry) -> int:
    """The number of values in an observation of terms that are not a user's own."""
    others = {
        "last_action": action_size(draft),
        "command": len(COMMAND_COLUMNS[draft.command.get("kind", "none")]),
    }
    length = observation.get("history", {}).get("length", 1)

    def width(term: Entry) -> int:
        if term["term"] == "image":
            shape = parse(ImageSpec, draft.images.get(term.get("image", ""))).processed_shape()
            return math.prod(shape) * len(term.get("ages", [0]))
        own = _own_width(term) or others.get(term["term"], len(draft.joints))
        return own * len(term.get("ahead", [0]))

    return sum(width(term) * term.get("history", length) for term in observation["terms"])


def action_size(draft: Draft) -> int:
    return sum(group_size(draft, group) for group in draft.action["groups"])


def group_size(draft: Draft, group: Entry) -> int:
    """The number of the network's outputs that an action takes."""
    if "ik" in group:
        return len(parse(IkSpec, group["ik"]).columns)
    return 1 if group.get("type") == "binary" else len(group.get("joints", draft.joints))


def split(terms: list[Entry], scale: float | list[float] | None) -> list[Any]:
    """Each term's part of a per-column scale. Terms of unstated widths share what is left."""
    if not isinstance(scale, list) or len(terms) == 1 or compact(scale) is not scale:
        return [compact(scale)] * len(terms)
    widths = [_own_width(term) or 3 * (term["term"] == "command") for term in terms]
    share = (len(scale) - sum(widths)) // max(widths.count(0), 1)
    ends = [0, *itertools.accumulate(width or share for width in widths[:-1]), len(scale)]
    return [scale[start:end] for start, end in itertools.pairwise(ends)]


def scaled(terms: list[Entry], scale: float | list[float] | None, **more: object) -> list[Entry]:
    """The terms with their parts of a scale. Each also gets all of `more`."""
    pairs = zip(terms, split(terms, scale), strict=True)
    return [term | pruned(scale=compact(part, 1.0), **more) for term, part in pairs]


def frames(blocks: Sequence[HistoryBlock]) -> HistoryBlock:
    """The same terms, stacked as whole frames."""
    if len({each.length for each in blocks}) > 1:
        raise InputError("stacks whole frames, but its histories differ; give them one length")
    return HistoryBlock([term for each in blocks for term in each.terms], blocks[0].length)


def observation(blocks: Sequence[HistoryBlock]) -> Entry:
    """The blocks end to end, in the plainest form that policy.yaml has for them."""
    if not blocks:
        raise InputError("has no terms; export the policy again")
    whole = len(blocks) == 1 and len(blocks[0].terms) > 1
    singles = all(len(each.terms) == 1 for each in blocks)
    if (whole or singles) and {each.length for each in blocks} == {blocks[0].length} != {1}:
        history = {
            "length": blocks[0].length,
            "layout": "per_frame" if whole else "per_term",
            "order": "oldest_first",
            "fill": "first",
        }
        return {"terms": frames(blocks).terms, "history": history}
    terms = []
    for each in blocks:
        if len(each.terms) == 1:
            terms.append(each.terms[0] | pruned(history=compact(each.length, 1)))
            continue
        for age in reversed(range(each.length)):
            terms += [t | {"lag": t.get("lag", 0) + age} if age else t for t in each.terms]
    return {"terms": terms}
