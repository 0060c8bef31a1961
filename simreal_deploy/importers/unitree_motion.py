"""The motion of a Unitree tracking policy, which only the controller's config.yaml describes."""

from pathlib import Path, PurePosixPath

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import NotNegative, Positive, parse
from simreal_deploy.importers import motion
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export, ExportSection, at_or_above
from simreal_deploy.robot.robot import Robot

ANCHOR = "torso_link"  # written into the controller, as the body beyond the waist's motors


class _State(ExportSection):
    motion_file: str
    policy_dir: str = ""
    fps: Positive | None = None
    time_start: NotNegative = 0.0
    time_end: Positive | None = None


def read_motion(draft: Draft, export: Export, robot: Robot, motors: list[int]) -> str | None:
    """`motors` is the vendor's index of each of the policy's joints.

    Gives the name of the controller's state that plays the motion, if it has one.
    """
    name, state = _state(draft, export)
    if state is None:
        state = _State(motion_file=_file_beside(draft, export))
        if draft.overrides.motion_start is None and draft.overrides.motion_end is None:
            what = "no config.yaml has this policy, so the whole motion is played"
            draft.assume(what, "--motion-start, --motion-end")
    path = motion.motion_file(export, state.motion_file)
    joints = draft.joint_names
    if path.suffix.lower() != ".npz":  # an NPZ file is training's own; a CSV file is by motor
        joints = [name for _, name in sorted(zip(motors, joints, strict=True))]
    motion.from_file(draft, path, joints, state.fps)
    anchor = draft.setting("anchor", ANCHOR, f"the motion's anchor is {ANCHOR}")
    motion.set_playback(draft, robot, anchor, state.time_start, state.time_end)
    return name


def run_folder(draft: Draft) -> Path:
    folder = draft.origin.parent.resolve()
    return folder.parent if folder.name == "params" else folder


def _file_beside(draft: Draft, export: Export) -> str:
    found = [path for path in draft.origin.parent.iterdir() if path.suffix in (".csv", ".npz")]
    if len(found) != 1 or export.overrides.motion:
        return ""
    draft.assume(f"the motion is {found[0].name}", "--motion")
    return str(found[0].absolute())


def _state(draft: Draft, export: Export) -> tuple[str | None, _State | None]:
    """The state of the controller that runs this policy: by its folder, or else by its motion."""
    run = run_folder(draft)
    path = at_or_above(run, "config.yaml")
    machine = export.document(path).get("FSM") if path else None
    states = {}
    for name, entry in machine.items() if isinstance(machine, dict) else ():
        if isinstance(entry, dict) and "motion_file" in entry:
            with located(path, f"FSM.{name}"):
                states[str(name)] = parse(_State, entry)
    given = export.overrides.motion
    files = [given.name] if given else [each.name for each in draft.origin.parent.iterdir()]
    by_folder = [key for key in states if PurePosixPath(states[key].policy_dir).name == run.name]
    by_file = [key for key in states if PurePosixPath(states[key].motion_file).name in files]
    # Another motion than the controller's has neither its rate nor its times.
    fitting = [key for key in by_folder if key in by_file] or by_file
    fitting = fitting if given else by_folder or fitting
    if len(fitting) > 1:
        problem = f"runs this policy in {' and '.join(fitting)}; keep one, or choose with --motion"
        raise InputError(problem, file=path, field="FSM")
    return (fitting[0], states[fitting[0]]) if fitting else (None, None)
