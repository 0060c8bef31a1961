"""Builds an observation from a framework's labelled terms."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.importers.draft import Draft, Entry, compact, pruned

MAX_HISTORY = 1000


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
    if given.get("term") == "command" and not draft.command:
        draft.command = {"kind": "twist"}
    terms = arithmetic([{"term": given["term"]}] if "term" in given else translate())
    return HistoryBlock([term | given for term in terms], length)


def scaled(terms: list[Entry], scale: float | list[float] | None, **more: object) -> list[Entry]:
    """Split a per-column scale among terms of equal width. Each term also gets all of `more`."""
    parts = [scale] * len(terms)
    if isinstance(scale, list):
        ends = [len(scale) * place // len(terms) for place in range(len(terms) + 1)]
        parts = [scale[ends[place] : ends[place + 1]] for place in range(len(terms))]
    pairs = zip(terms, parts, strict=True)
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
