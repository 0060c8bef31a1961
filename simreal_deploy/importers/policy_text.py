"""Writes a policy.yaml that a person can read: a line for each joint and each term."""

import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

WIDTH = 120


def policy_text(document: dict[str, Any], assumptions: Sequence[str]) -> str:
    lines = ["# Every convention of this policy. The keys are described in docs/bundle.md."]
    for assumption in assumptions:
        lines += textwrap.wrap(
            " ".join(assumption.split()),
            WIDTH,
            initial_indent="# Assumed: ",
            subsequent_indent="#   ",
        )
    return "\n".join([*lines, *_block(document, ""), ""])


def _flow(value: Any, width: float = float("inf")) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    text = yaml.dump([value], None, Dumper, default_flow_style=True, sort_keys=False, width=width)
    return str(text).strip()[1:-1]


def _entry(prefix: str, value: Any, indent: str, inline: bool) -> list[str]:
    """One key or list item: on a line if it may be and fits, and otherwise opened up."""
    nested = isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(item, dict) for item in value)
    )
    if not nested:
        first, *rest = _flow(value, WIDTH - len(prefix) - 20).splitlines()
        return [f"{prefix} {first}", *(indent + line for line in rest)]
    line = f"{prefix} {_flow(value)}"
    if not value or (inline and len(line) <= WIDTH):
        return [line]
    inner = _block(value, indent + "  ")
    if prefix.endswith("-"):
        return [f"{prefix} {inner[0].lstrip()}", *inner[1:]]
    return [prefix, *inner]


def _block(value: dict[str, Any] | list[Any], indent: str) -> list[str]:
    if isinstance(value, list):
        return [line for item in value for line in _entry(f"{indent}-", item, indent, True)]
    lines = []
    for key, item in value.items():
        inline = bool(indent) and isinstance(item, dict) and "terms" not in item
        lines += _entry(f"{indent}{_flow(key)}:", item, indent, inline)
    return lines
