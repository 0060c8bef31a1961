"""A camera's raw buffer. Training's steps are inside the graph, and its optics only in env.yaml."""

import contextlib
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.images import add_image
from simreal_deploy.importers.isaac_lab.cameras import Cameras, Sensor
from simreal_deploy.importers.isaac_lab.images import DATA_TYPES, sensor_steps
from simreal_deploy.importers.leapp.description import Port
from simreal_deploy.robot.robot import Robot

KIND = "state/camera/image"


def camera_stack(draft: Draft, robot: Robot, port: Port, owner: str | None, env: Entry) -> Entry:
    """The entry of `image_inputs`. `env` is the run's env.yaml, or else empty."""
    name, _, buffer = (port.isaaclab_connection or "").removeprefix("state:").partition(":")
    channels = port.shape[-1]
    data_type = buffer.removeprefix("output.") or ("rgb" if channels == 3 else "depth")
    kind = "rgb" if data_type == "rgb" else "depth"
    if (
        data_type not in DATA_TYPES
        or len(port.shape) != 4
        or channels != (3 if kind == "rgb" else 1)
    ):
        problem = f"is {data_type} of shape {port.shape}, which no camera gives"
        raise InputError(f"{problem}; train on rgb or depth")
    size = {"width": port.shape[2], "height": port.shape[1]}
    scene = env.get("scene")
    scene = {owner or "robot": {}} | (scene if isinstance(scene, dict) else {})
    cameras = Cameras(draft, robot, scene, owner or "robot", w_last=lambda: True)
    if name in cameras:
        sensor = cameras.read(name)
        if not size.items() <= sensor.camera.items():
            raise InputError(f"has another size than {name} in env.yaml; use that of this run")
    else:
        sensor = Sensor(size, None)
        what = f"nothing states the optics of {port.name}, so a real image is only scaled to it"
        draft.guess(what, "export into the run's folder, or add `fov` and `mount` to policy.yaml")
    miss = _invalid_value(env, name)
    if kind == "depth" and sensor.miss is None:
        draft.assume(f"the graph reads no hit in {port.name} as {miss:g}", "its step `invalid`")
    steps = sensor_steps(sensor, data_type, miss)
    return {"image": add_image(draft, name or port.name, {"kind": kind} | sensor.camera, steps)}


def _invalid_value(env: Entry, sensor: str) -> float:
    """What the graph would make of infinity, which a network is never given."""
    groups: Any = env.get("observations")
    for group in groups.values() if isinstance(groups, dict) else ():
        for term in group.values() if isinstance(group, dict) else ():
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if term["params"]["sensor_cfg"]["name"] == sensor:
                    return float(term["params"]["invalid_value"])
    return 0.0
