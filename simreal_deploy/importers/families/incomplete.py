"""What is left when no family fits: the draft of a description, for the user to complete."""

import textwrap
from collections.abc import Iterator
from typing import Any

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.yaml_file import inline_yaml
from simreal_deploy.importers.families.config import Config
from simreal_deploy.importers.families.description import shipped_descriptions
from simreal_deploy.importers.families.reading import Reading
from simreal_deploy.importers.families.settings import references
from simreal_deploy.importers.families.spellings import unknown_keys
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.robot.robot import Robot

WIDTH = 120
_NEEDED = {
    "kp": "N m/rad: one value, a list, a table by name, or model",
    "kd": "N m s/rad, likewise",
    "default_pose": "rad, likewise",
    "action_scale": "target = default_pose + action_scale * action",
    "period": "s between the policy's ticks",
}


class Incomplete(InputError):
    """No family fits. `draft` is the text of a description with all that the files state."""

    draft: str


def incomplete(near: Reading, own: Config, network: OnnxFile, robot: Robot) -> Incomplete:
    """`own` is the config without what `near` took from other files."""
    size = network.inputs[network.observation_input]
    count = network.outputs[network.action_output]
    stated = {name: value for name, value in near.guesses.items() if value is not None}
    # A setting that had to be converted, or came from another file, is written as its value.
    keys = {
        name: key
        for name, key in near.keys.items()
        if name in stated and own.entries.get(key) == stated[name]
    }
    converted = [key for name, key in near.keys.items() if name not in keys and key in own.entries]
    lacking = {name: hint for name, hint in _NEEDED.items() if name not in stated}
    if count != len(robot.joint_names) and {"policy_joints", "motors"}.isdisjoint(stated):
        lacking["policy_joints"] = f"the {count} joints that the actions drive, in order"
    values = [
        f"  {name}: {inline_yaml(value)}" for name, value in stated.items() if name not in keys
    ]
    values += [f"  {name}:  # MISSING: {hint}" for name, hint in lacking.items()]
    lines = [
        f"# A draft for {near.config.path.name}. Complete it, and give it as --family.",
        "# The keys are described in docs/families.md.",
        f"# The network takes {size} values and gives {count} actions.",
        "format: 1",
        *([f"section: {inline_yaml(near.config.section)}"] if near.config.section else []),
        "keys:" if keys else "keys: {}",
        *(f"  {name}: {inline_yaml(key)}  # {_brief(near, key)}" for name, key in keys.items()),
        "values:" if values else "values: {}",
        *values,
        f"terms:  # MISSING: what the {size} values are. Remove, reorder and add to these",
        *_usual_terms(stated),
        "# history: {layout: per_frame, order: oldest_first, fill: zeros}",
        f"ignore: {inline_yaml(converted)}",
    ]
    if unread := unknown_keys(near):
        lines.append("# Not read. Use each as $KEY, or add it to `ignore`:")
        lines += [f"#   {key}: {_brief(near, key)}" for key in unread]
    missing = listed([*lacking, f"the terms of the network's {size} inputs"])
    if others := [name for name in network.inputs if name not in network.state][1:]:
        missing += f", and its further inputs ({listed(others)}), which only a policy.yaml can feed"
    problem = f"no known family fits it, its network and the robot. Missing: {missing}"
    error = Incomplete(problem, file=near.config.path)
    error.draft = "\n".join([*lines, ""])
    return error


def _usual_terms(stated: dict[str, Any]) -> Iterator[str]:
    """Those that the config lists, or else legged_gym's; each with the scale that it states."""
    family = shipped_descriptions()["legged_gym"]
    for label in stated.get("term_order") or family.labels:
        written = family.terms[label]
        term = {"term": written} if isinstance(written, str) else written
        known = {key: value for key, value in term.items() if references(value) <= set(stated)}
        yield f"  {label}: {inline_yaml(known)}"


def _brief(near: Reading, key: str) -> str:
    return textwrap.shorten(str(near.config[key]), WIDTH - 40, placeholder=" ...")
