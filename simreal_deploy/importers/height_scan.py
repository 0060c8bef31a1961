"""A height scan: its term, its topic, and how a simulator measures it."""

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.robot.input_spec import HeightScan
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot

DEFAULT_GRID = (1.6, 1.0, 0.1)  # in the rough-terrain tasks of both Isaac Lab and mjlab


def scan_term(draft: Draft, robot: Robot, scan: Entry) -> Entry:
    """`scan` is as policy.yaml describes one."""
    if body := draft.overrides.take("scan_body"):
        with located(field="--scan-body"):
            body_id(robot, body)
        scan = scan | {"body": body}
    return add_input(draft, "height_scan", parse(HeightScan, scan).count, {"height_scan": scan})


def add_input(draft: Draft, stem: str, size: int, simulate: Entry | None) -> Entry:
    """Gives the term of a new input, which has a topic of its name."""
    name = f"{stem}_{len(draft.inputs) + 1}" if stem in draft.inputs else stem
    draft.inputs[name] = pruned(topic=name, simulate=simulate)
    return {"term": "input", "name": name, "size": size}


def assumed_scan(draft: Draft, robot: Robot, offset: float, size: int | None = None) -> Entry:
    """For an export that gives at most the number of values."""
    grid = "{:g} m by {:g} m at {:g} m".format(*DEFAULT_GRID)
    length, width, spacing = draft.setting(
        "scan", DEFAULT_GRID, f"the height scan is the usual grid of {grid}, x changing fastest"
    )
    offset = draft.setting(
        "scan_offset", offset, f"it reads the height above the ground less {offset:g} m"
    )
    draft.setting("scan_body", None, "it is centred on the root body")
    scan = {"size": [length, width], "resolution": spacing, "offset": offset}
    term = scan_term(draft, robot, scan | pruned(body=draft.overrides.root))
    if size not in (None, term["size"]):
        raise InputError(
            f"has {size} values, but a grid of {length:g} m by {width:g} m at {spacing:g} m has "
            f"{term['size']}; give training's as --scan LENGTH,WIDTH,SPACING"
        )
    return term
