"""Writes one input's columns as the fewest terms."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.inference.candidates import JOINT_TERMS, TermKind
from simreal_deploy.importers.inference.clips import term_clip
from simreal_deploy.importers.inference.columns import InputColumns
from simreal_deploy.importers.inference.layout import ColumnBlock
from simreal_deploy.importers.inference.rounding import shortest_decimal, shortest_decimals, table
from simreal_deploy.importers.inference.scaling import POSITIONS, Scaling
from simreal_deploy.policy.columns import numbered

CONSTANT = TermKind("constant")


class FrameColumn(NamedTuple):
    """A column of the newest frame."""

    column: int
    kind: TermKind
    name: str
    lag: int
    zero: bool = False


class TermWriter:
    def __init__(
        self, draft: Draft, columns: InputColumns, scaling: Scaling, default: dict[str, float]
    ) -> None:
        self._draft = draft
        self._columns = columns
        self._scaling = scaling
        self._default = default

    def observation(self) -> Entry:
        scaling = self._scaling
        layout = None
        stacks: list[tuple[Entry, tuple[int, ...]]] = []
        for block in scaling.blocks:
            cells = self._cells(block)
            runs = self._runs(cells)
            if len(block.ages) > 1 and len(runs) > 1:
                if len(scaling.blocks) == 1:
                    layout = "per_frame"
                else:
                    runs = _as_one(cells) or runs
            if len(runs) == 1 or layout:
                stacks += [(self._term(run), block.ages) for run in runs]
            else:  # frames of some terms only are no history that a policy.yaml has
                for age, run in itertools.product(block.ages, runs):
                    late = [cell._replace(lag=cell.lag + age) for cell in run]
                    stacks.append((self._term(late), (0,)))
        history, terms = _share_history(stacks)
        fill = "zeros" if scaling.fill == "zeros" else None
        return pruned(
            history=pruned(**history, layout=layout, fill=fill),
            terms=terms,
            **scaling.normaliser(self._default),
            clip=scaling.clip and [-scaling.clip, scaling.clip],
        )

    def _cells(self, block: ColumnBlock) -> list[FrameColumn]:
        cells = []
        for column in block.slot(0):
            if fit := self._scaling.fits.get(column):
                cells.append(FrameColumn(column, fit.signal.kind, fit.signal.column, fit.age))
            else:
                cells.append(FrameColumn(column, CONSTANT, "", 0, zero=not self._constant(column)))
        return cells

    def _constant(self, column: int) -> float:
        return (
            0.0 if self._scaling.normalised else shortest_decimal(self._scaling.values(column)[-1])
        )

    def _names(self, kind: TermKind) -> list[str]:
        return self._draft.joint_names if kind.term in JOINT_TERMS else self._columns.names[kind]

    def _runs(self, cells: list[FrameColumn]) -> list[list[FrameColumn]]:
        runs: list[list[FrameColumn]] = []
        start = 0
        closed = True
        while start < len(cells):
            cell = cells[start]
            if whole := self._whole(cells[start:]):
                runs.append(whole)
                start += len(whole)
                closed = True
                continue
            alike = not closed and (cell.kind, cell.lag) == (runs[-1][0].kind, runs[-1][0].lag)
            if not alike or (cell.name and cell.name in [each.name for each in runs[-1]]):
                runs.append([])
            runs[-1].append(cell)
            start += 1
            closed = False
        return runs

    def _whole(self, cells: list[FrameColumn]) -> list[FrameColumn]:
        """The first cells, if they are all of a term in its own order, some perhaps zeroed."""
        lead = next((cell for cell in cells if not cell.zero), None)
        if lead is None or lead.kind == CONSTANT or len(self._names(lead.kind)) > len(cells):
            return []
        whole = []
        for cell, name in zip(cells, self._names(lead.kind), strict=False):
            whole.append(cell._replace(kind=lead.kind, name=name, lag=lead.lag))
            if not cell.zero and whole[-1] != cell:
                return []
        return whole if not all(cell.zero for cell in whole) else []

    def _term(self, cells: list[FrameColumn]) -> Entry:
        kind = cells[0].kind
        lag = cells[0].lag
        scaling = self._scaling
        if kind == CONSTANT:
            offset = table([self._constant(cell.column) for cell in cells], 0.0, [""] * len(cells))
            late = lag if offset is not None and scaling.fill == "zeros" else 0
            return pruned(term="constant", size=len(cells), offset=offset, lag=late or None)
        names = [cell.name for cell in cells]
        fits = {at: scaling.fits[cell.column] for at, cell in enumerate(cells) if not cell.zero}
        lines = [fit.line for fit in fits.values()]
        slopes = shortest_decimals([ln.slope for ln in lines], [ln.slope_tolerance for ln in lines])
        scales = [0.0] * len(cells)
        offsets = [0.0] * len(cells)
        origins = {at: scaling.origin(fit.signal, self._default) for at, fit in fits.items()}
        if not scaling.normalised:
            origins = {at: fit.line.solve(0.0) for at, fit in fits.items()}
        relative = kind.term in POSITIONS and (
            any(origins.values()) or not any(self._default[name] for name in names)
        )
        for (at, fit), slope in zip(fits.items(), slopes, strict=True):
            scales[at] = float(np.sign(slope)) if scaling.normalised else slope
            pose = self._default[names[at]] if relative else 0.0
            offsets[at] = shortest_decimal(pose - origins[at], fit.tolerance / abs(slope) / 2)
        entry = self._heading(kind, names)
        if relative:
            entry["term"] += "_rel"
        entry["offset"] = table(offsets, 0.0, names)
        entry["scale"] = table(scales, 1.0, names)
        entry |= term_clip(self._draft, scaling, [c.column for c in cells], names, origins, scales)
        return pruned(**entry, lag=lag or None)

    def _heading(self, kind: TermKind, names: list[str]) -> Entry:
        own = self._names(kind)
        chosen: list[str] | list[int] | None = None if names == own else names
        if kind.term in JOINT_TERMS:
            return {"term": kind.term, "joints": chosen}
        entry = dict(self._columns.clocks.get(kind, {"term": kind.term}))
        if kind.term == "input":
            entry |= {"name": kind.variant, "size": len(own)}
        if kind.term == "network_output":
            network, _, output = kind.variant.partition("/")
            entry |= {"network": network, "output": output or None}
        if kind.term == "base_euler":
            entry["wrap"] = "positive" if "positive" in kind.variant else None
            entry["yaw"] = "start" if "start" in kind.variant and "yaw" in names else None
        if chosen and own == numbered(len(own)):
            chosen = [int(name) for name in names]
        return entry | {"unclipped": kind == ("last_action", "unclipped") or None, "select": chosen}


def _as_one(cells: list[FrameColumn]) -> list[list[FrameColumn]]:
    """One run, if the cells are of one term but for zeros, so that it can have a history."""
    live = [cell for cell in cells if not cell.zero]
    if len({(cell.kind, cell.lag) for cell in live}) != 1 or live[0].kind == CONSTANT:
        return []
    return [[live[0]._replace(column=c.column, zero=True) if c.zero else c for c in cells]]


def _share_history(stacks: list[tuple[Entry, tuple[int, ...]]]) -> tuple[Entry, list[Entry]]:
    """The input's `history`, and its terms with their own where that differs."""
    patterns = Counter(ages for term, ages in stacks if term["term"] != "constant" or ages[1:])
    longest = max(patterns, key=len, default=(0,))
    usual = max(patterns, key=lambda ages: patterns[ages], default=(0,))
    history: Entry = {"length": len(usual) if usual[1:] else None}
    if longest[1:] and longest == tuple(range(len(longest))):
        history["order"] = "newest_first"
    elif longest[::-1] != tuple(range(len(longest))):
        history = {"ages": list(longest)}
        usual = longest
    terms = []
    for term, ages in stacks:
        if ages != usual and set(term) == {"term", "size"} and term["size"] % len(usual) == 0:
            term["size"] = term["size"] * len(ages) // len(usual)
        elif ages != usual:
            term["history"] = len(ages)
        terms.append(term)
    return history, terms
