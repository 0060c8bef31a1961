"""Writes event terms and tables as Python. Whatever is a user's becomes a literal."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

WIDTH = 100
_INDENT = "    "


class Call(NamedTuple):
    function: str
    arguments: dict[str, Any]
    """By keyword."""


class Name(NamedTuple):
    """Of something that the text imports or defines."""

    text: str


class EventTerm(NamedTuple):
    function: str
    params: dict[str, Any]
    """All but `asset_cfg`."""
    chooser: str = ""
    """The field of `SceneEntityCfg` that takes `chosen`. Unset: the whole robot."""
    chosen: tuple[str | int, ...] = ()
    interval: tuple[float, float] | None = None
    """s. Unset: it acts once, at start-up."""


def merged(terms: Iterable[EventTerm]) -> list[EventTerm]:
    """One term for all the joints or bodies whose ranges read the same."""
    found: dict[str, EventTerm] = {}
    for term in terms:
        key = code([term.function, term.params, term.chooser])
        found[key] = term._replace(chosen=found[key].chosen + term.chosen) if key in found else term
    return list(found.values())


def events(terms: Iterable[EventTerm], module: str) -> dict[str, Call]:
    """By a name of its own, the `EventTermCfg` of each."""
    counts: Counter[str] = Counter()
    found = {}
    for function, params, chooser, chosen, interval in terms:
        stem = function.removeprefix("mdp.").removeprefix("randomize_")
        counts[stem] += 1
        patterns = [re.escape(each) if isinstance(each, str) else each for each in chosen]
        asset = Call(
            "SceneEntityCfg", {"name": Name("ASSET"), **({chooser: patterns} if chooser else {})}
        )
        arguments = {
            "func": Name(function if "." in function else f"{module}.{function}"),
            "mode": "interval" if interval else "startup",
            **({"interval_range_s": interval} if interval else {}),
            "params": {"asset_cfg": asset, **params},
        }
        found[f"{stem}_{counts[stem]}"] = Call("EventTermCfg", arguments)
    return found


def noise_table(deviations: Mapping[str, float]) -> dict[str, Call]:
    return {term: Call("GaussianNoiseCfg", {"std": std}) for term, std in deviations.items()}


def comments(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield from textwrap.wrap(line, WIDTH, initial_indent="# ", subsequent_indent="#   ")


def assignment(name: str, value: Any, indent: str = "") -> str:
    return f"{indent}{name} = {code(value, indent, len(name) + 3)}"


def code(value: Any, indent: str = "", taken: int = 0) -> str:
    """On one line where that fits after `indent` and `taken` more characters."""
    items: Sequence[tuple[str, Any]]
    if isinstance(value, Name):
        return value.text
    if isinstance(value, Call):
        ends = (f"{value.function}(", ")")
        items = [(f"{k}=", v) for k, v in value.arguments.items()]
    elif isinstance(value, dict):
        ends = ("{", "}")
        items = [(f"{code(k)}: ", v) for k, v in value.items()]
    elif isinstance(value, list | tuple):
        ends = ("[", "]") if isinstance(value, list) else ("(", ")")
        items = [("", each) for each in value]
    else:
        return _literal(value)
    inner = indent + _INDENT
    parts = [prefix + code(each, inner, len(prefix)) for prefix, each in items]
    line = ", ".join(parts).join(ends)
    if "\n" not in line and len(indent) + taken + len(line) < WIDTH:
        return line
    return "\n".join([ends[0], *(f"{inner}{part}," for part in parts), indent + ends[1]])


def _literal(value: object) -> str:
    if isinstance(value, float):
        return repr(float(f"{value:.6g}") + 0.0)
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text
