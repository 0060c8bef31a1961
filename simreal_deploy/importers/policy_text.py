"""Writes a policy.yaml that a person can read: a line for each joint and each term."""

import textwrap
from collections.abc import Sequence
from typing import Any

from simreal_deploy.common.yaml_file import inline_yaml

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


def _wrapped(value: Any, width: int) -> list[str]:
    """A list goes on in a new line after the item that passes `width`."""
    if not isinstance(value, list | tuple) or not value:
        return [inline_yaml(value)]
    first, *rest = map(inline_yaml, value)
    lines = [f"[{first}"]
    for item in rest:
        lines[-1] += ","
        if len(lines[-1]) > width:
            lines.append(f"    {item}")
        else:
            lines[-1] += f" {item}"
    lines[-1] += "]"
    return lines


def _entry(prefix: str, value: Any, indent: str, inline: bool) -> list[str]:
    """One key or list item. It takes one line if `inline` and it fits, and a block otherwise."""
    nested = isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(item, dict) for item in value)
    )
    if not nested:
        first, *rest = _wrapped(value, WIDTH - len(prefix) - 20)
        return [f"{prefix} {first}", *(indent + line for line in rest)]
    line = f"{prefix} {inline_yaml(value)}"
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
        lines += _entry(f"{indent}{inline_yaml(key)}:", item, indent, inline)
    return lines
