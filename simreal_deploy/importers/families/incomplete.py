"""What is left when no family fits: the draft of a description, for the user to complete."""

import textwrap

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.yaml_file import inline_yaml
from simreal_deploy.importers.families.description import shipped_descriptions
from simreal_deploy.importers.families.reading import Reading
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
_SCALES = {
    "lin_vel": "lin_vel_scale",
    "ang_vel": "ang_vel_scale",
    "cmd": "command_scale",
    "dof_pos": "joint_pos_scale",
    "dof_vel": "joint_vel_scale",
}


class Incomplete(InputError):
    """No family fits. `draft` is the text of a description with all that the files state."""

    draft: str


def incomplete(near: Reading, network: OnnxFile, robot: Robot, cause: str) -> Incomplete:
    size = network.inputs[network.observation_input]
    count = network.outputs[network.action_output]
    timing = {name: near.guesses.get(name) for name in ("period", "decimation")}
    keys = {name: key for name, key in near.keys.items() if name not in ("rate", *timing)}
    lacking = [name for name in _NEEDED if near.guesses.get(name) is None]
    if count != len(robot.joint_names) and {"policy_joints", "motors"}.isdisjoint(keys):
        lacking.append("policy_joints")
    hints = _NEEDED | {"policy_joints": f"the {count} joints that the actions drive, in order"}
    unread = unknown_keys(near)
    catalogue = shipped_descriptions()["legged_gym"]
    lines = [
        f"# A draft for {near.config.path.name}. Complete it, and give it as --family.",
        "# The keys are described in docs/families.md.",
        f"# The network takes {size} values and gives {count} actions.",
        "format: 1",
        *([f"section: {inline_yaml(near.config.section)}"] if near.config.section else []),
        "keys:" + " {}" * (not keys),
        *(f"  {name}: {inline_yaml(key)}  # {_brief(near, key)}" for name, key in keys.items()),
        "values:",
        *(f"  {name}: {value}" for name, value in timing.items() if value),
        *(f"  {name}:  # MISSING: {hints[name]}" for name in lacking),
        f"terms:  # MISSING: what the {size} values are. These are usual; keep, reorder and add",
    ]
    for label, scale in {label: _SCALES.get(label) for label in catalogue.labels}.items():
        written = catalogue.terms[label]
        term = {"term": written if isinstance(written, str) else written["term"]}
        lines.append(
            f"  {label}: {inline_yaml(term | ({'scale': f'${scale}'} if scale in keys else {}))}"
        )
    lines.append("# history: {layout: per_frame, order: oldest_first, fill: zeros}")
    if unread:
        lines.append("# Not read. Use each as $KEY, or list it under `ignore`:")
        lines += [f"#   {key}: {_brief(near, key)}" for key in unread]
    missing = listed([*lacking, f"the terms of the network's {size} inputs"])
    error = Incomplete(f"{cause}. Missing: {missing}", file=near.config.path)
    error.draft = "\n".join([*lines, ""])
    return error


def _brief(near: Reading, key: str) -> str:
    return textwrap.shorten(str(near.config[key]), WIDTH - 40, placeholder=" ...")
