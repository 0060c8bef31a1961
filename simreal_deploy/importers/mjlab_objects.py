"""mjlab's loose entities and its lifting command, in the form of Isaac Lab's scene."""

from typing import Any, Literal

from simreal_deploy.common.errors import located
from simreal_deploy.common.schema import Range, parse
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import is_stock, short_name
from simreal_deploy.importers.isaac_lab.objects import setting
from simreal_deploy.importers.isaac_lab.poses import LIFTING

FIXED_GOAL = (0.4, 0.0, 0.3)  # m, where the command's difficulty is `fixed`
# What mjlab's get_cube_spec makes. A dump has only the function's name.
_CUBE = {"func": "spawn_cuboid", "size": [0.04] * 3, "mass_props": {"mass": 0.05}}


class _Box(ExportSection):
    x: Range
    y: Range
    z: Range | None = None
    yaw: Range = (0.0, 0.0)


class _Lifting(ExportSection):
    entity_name: str
    difficulty: Literal["fixed", "dynamic"] = "dynamic"
    target_position_range: _Box
    object_pose_range: _Box | None = None


def is_lifting(command: Entry | None) -> bool:
    return command is not None and {"target_position_range", "entity_name"} <= command.keys()


def lifting_command(name: str, entry: Entry) -> Entry:
    with located(field=f"commands.{name}"):
        command = parse(_Lifting, entry)
    box = command.target_position_range
    spans = [box.x, box.y, box.z or (0.0, 0.0)]
    if command.difficulty == "fixed":
        spans = [(at, at) for at in FIXED_GOAL]
    ranges = dict(zip("xyz", spans, strict=True))
    return {"class_type": LIFTING, "entity_name": command.entity_name, "ranges": ranges}


def lifted_objects(
    draft: Draft, entities: dict[str, Any], commands: dict[str, Any]
) -> tuple[dict[str, Entry], dict[str, Entry]]:
    """The scene's entries, and the events that place them, for the objects that commands lift."""
    scene = {}
    events = {}
    for label, entry in commands.items():
        if not is_lifting(entry):
            continue
        with located(field=f"commands.{label}"):
            command = parse(_Lifting, entry)
        name = command.entity_name
        function = str(setting(entities.get(name), "spec_fn"))
        stock = is_stock(function) and short_name(function) == "get_cube_spec"
        if stock:
            draft.assume(f"{name} is mjlab's cube of 0.04 m and 50 g", "`objects` in policy.yaml")
        start = setting(entities.get(name), "init_state") or {}
        if box := command.object_pose_range:  # these are places, not offsets
            height = setting(start, "pos") if box.z is None else None
            start = {"pos": [0.0, 0.0, height[2] if height else 0.0]}
            params = {"asset_cfg": {"name": name}, "pose_range": box.model_dump(exclude_none=True)}
            events[f"commands.{label}"] = {
                "func": "mjlab.reset_root_state_uniform",
                "params": params,
            }
        scene[name] = {
            "class_type": "RigidObject",
            "spawn": _CUBE if stock else None,
            "init_state": start,
        }
    return scene, events
