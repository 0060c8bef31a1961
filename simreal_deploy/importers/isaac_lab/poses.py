"""The observation functions that give the pose of an object, of the end effector or of a goal."""

from collections.abc import Callable

from pydantic import ConfigDict, Field

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Env, TermConfig, is_stock, short_name
from simreal_deploy.importers.isaac_lab.frames import Offset, link
from simreal_deploy.importers.isaac_lab.objects import Objects, setting
from simreal_deploy.robot.robot import Robot

XYZ = ["x", "y", "z"]
LIFTING = "LiftingCommand"
_OF_OBJECTS = ("root_pos_w", "root_quat_w")
POSE_FUNCTIONS = (
    *("object_position_in_robot_root_frame", "body_pose_w"),
    *("ee_frame_pos", "ee_frame_quat", "ee_frame_pose_in_base_frame"),
    *("ee_to_object_distance", "object_to_goal_distance", "target_position"),  # mjlab's
)


class _Entity(ExportSection):
    name: str = "robot"
    body_names: list[str] | str | None = None
    site_names: list[str] | str | None = None
    preserve_order: bool = False


class _Params(ExportSection):
    model_config = ConfigDict(extra="allow")

    asset_cfg: _Entity = _Entity()
    object_cfg: _Entity = _Entity(name="object")
    ee_frame_cfg: _Entity = _Entity(name="ee_frame")
    object_name: str = "object"
    command_name: str = ""
    return_key: str | None = None


class _Target(ExportSection):
    prim_path: str
    offset: Offset = Offset()


class _FrameTransformer(ExportSection):
    target_frames: list[_Target] = Field(min_length=1)


def _one(names: list[str] | str | None, key: str) -> str:
    listed = [names] if isinstance(names, str) else names or []
    if len(listed) != 1:
        raise InputError(f"names {len(listed)}, not one; give the term with --term", field=key)
    return listed[0]


class Poses:
    def __init__(
        self, draft: Draft, robot: Robot, env: Env, key: str, *, w_last: Callable[[], bool]
    ) -> None:
        self._draft = draft
        self._robot = robot
        self._env = env
        self._w_last = w_last
        self.objects = Objects(draft, robot, env, key, w_last=w_last)

    def knows(self, config: TermConfig) -> bool:
        name = short_name(config.func)
        if name in _OF_OBJECTS:
            return bool(
                config.params.asset_cfg and config.params.asset_cfg.name in self.objects.names
            )
        # Authors use this name for other things too.
        return name in POSE_FUNCTIONS and (name != "target_position" or is_stock(config.func))

    def terms(self, config: TermConfig) -> list[Entry]:
        name = short_name(config.func)
        if not is_stock(config.func) and not config.func.startswith("isaaclab_tasks."):
            self._draft.assume(f"{config.func} does what its name usually means", "--term")
        with located(field="params"):
            params = parse(_Params, config.params.model_dump(exclude_none=True))
            return self._terms(name, params)

    def _terms(self, name: str, params: _Params) -> list[Entry]:
        if name == "object_position_in_robot_root_frame":
            return [self._term(self._object(params.object_cfg.name), "pos")]
        if name in _OF_OBJECTS:
            return [self._in_env(self._object(params.asset_cfg.name), name.split("_")[1])]
        if name == "body_pose_w":
            body = link(self._draft, self._robot, _one(params.asset_cfg.body_names, "body_names"))
            return [self._in_env({"body": body}, None)]
        if name == "ee_frame_pose_in_base_frame":
            return [self._term(self._end_effector(params), params.return_key)]
        if name.startswith("ee_frame_"):
            return [self._in_env(self._end_effector(params), name.removeprefix("ee_frame_"))]
        if name == "object_to_goal_distance":
            held = self._object(params.object_name)
            return [self._term(self.goal(params.command_name), "pos") | {"origin": held}]
        site = {"site": _one(params.asset_cfg.site_names, "site_names")}
        if name == "ee_to_object_distance":
            return [self._term(self._object(params.object_name), "pos") | {"origin": site}]
        seen = {"origin": site, "axes": "origin"}
        return [self._term(self.goal(params.command_name), "pos") | seen]

    def _object(self, name: str) -> Entry:
        return {"input": self.objects.pose_input(name)}

    def _end_effector(self, params: _Params) -> Entry:
        name = params.ee_frame_cfg.name
        with located(self._draft.origin, f"scene.{name}"):
            target = parse(_FrameTransformer, self._env.scene.get(name)).target_frames[0]
            body = link(
                self._draft, self._robot, target.prim_path.rpartition("/")[2].split("?")[-1]
            )
            return {"body": body} | target.offset.entry(w_last=self._w_last())

    def goal(self, name: str) -> Entry:
        """mjlab's lifting command, as a pose command in the root's frame."""
        command = (self._env.commands or {}).get(name, {})
        if setting(command, "class_type") != LIFTING:
            raise InputError(f"{name!r} is no {LIFTING}; give the term with --term")
        with located(self._draft.origin, f"commands.{name}"):
            origin = self._origin()
            found = {
                "kind": "pose",
                "ranges": {
                    axis: [round(end - shift, 9) for end in command["ranges"][axis]]
                    for axis, shift in zip(XYZ, origin, strict=True)
                },
            }
            if self._draft.command not in ({}, found):
                raise InputError("is a second command, and a bundle has one; write its policy.yaml")
        self._draft.command = found
        return {"command": True}

    def _term(self, of: Entry, part: str | None) -> Entry:
        """`part` is pos, quat, or None for both."""
        quat = ["q" + axis for axis in ("xyzw" if self._w_last() else "wxyz")]
        if part != "pos":
            what = "an observed quaternion has the sign that it had in training"
            self._draft.assume(what, "--term, with a scale of -1")
        select = {"pos": XYZ, "quat": quat}.get(part or "", XYZ + quat)
        return {"term": "pose", "of": of, "select": select}

    def _in_env(self, of: Entry, part: str | None) -> Entry:
        """In the environment's frame, not the root's."""
        term = self._term(of, part)
        shift = dict(zip(XYZ, self._origin(), strict=True))
        offset = [shift.get(column, 0.0) for column in term["select"]]
        return term | pruned(offset=offset if any(offset) else None)

    def _origin(self) -> tuple[float, ...]:
        root = self.objects.root
        if self._robot.floating or abs(root[3]) < 1 - 1e-9:
            problem = "is in the environment's frame, in which the robot moves or is turned"
            raise InputError(f"{problem}; give the term with --term")
        return root[:3]

    def _supply_given_terms(self) -> None:
        """A `pose` term from --term may read an object as NAME_pose, and the lifting command."""
        terms = [term for term in self._draft.terms if term["term"] == "pose"]
        places = [term.get(key) for term in terms for key in ("of", "origin")]
        for name in self.objects.names:
            if any(setting(place, "input") == f"{name}_pose" for place in places):
                self.objects.pose_input(name)
        for name, command in (self._env.commands or {}).items():
            lifts = setting(command, "class_type") == LIFTING
            if lifts and any(setting(place, "command") for place in places):
                self.goal(name)

    def finish(self) -> None:
        """Add the task's objects, and say which one a goal is for."""
        self._supply_given_terms()
        self.objects.finish()
        carried = [setting(each, "entity_name") for each in (self._env.commands or {}).values()]
        rewards = self._env.rewards
        for reward in rewards.values() if isinstance(rewards, dict) else ():
            if short_name(str(setting(reward, "func"))) == "object_goal_distance":
                named = setting(setting(setting(reward, "params"), "object_cfg"), "name")
                carried.append(named or "object")
        known = [name for name in carried if isinstance(name, str) and name in self._draft.objects]
        if known and self._draft.command.get("kind") == "pose":
            self._draft.command["object"] = known[0]
