"""Unitree robots for tests."""

import yaml

from simreal_deploy.common.share import find_robot, share_folder
from simreal_deploy.drivers.unitree.variants import VARIANTS
from support import robots

AXES = {"yaw": "0 0 1", "torso": "0 0 1", "roll": "1 0 0"}


def _shipped(name):
    keys = yaml.safe_load(find_robot(name).read_text())
    return {key: value for key, value in keys.items() if key not in ("format", "model")}


def write_robot(folder, **robot_file_keys):
    """The Go2 that ships, with these keys in place of its own. It lies down in `engage`."""
    model = (share_folder() / "models/robots/go2.xml").read_text()
    return robots.write_robot(folder, model, **_shipped("go2") | robot_file_keys)


def _body(name, inside="", pos="0 0 0.02"):
    axis = AXES.get(name.rpartition("_")[2], "0 1 0")
    joint = f'<joint name="{name}_joint" axis="{axis}" range="-3 3" armature="0.1"/>'
    return f'<body name="{name}" pos="{pos}">{joint}<geom size="0.03"/>{inside}</body>'


def write_humanoid(folder, variant, *, legs_only=False, **robot_file_keys):
    """A shipped robot file on a model of balls, whose joints are not in the vendor's order.

    It has the sites `pelvis`, `askew` (on the pelvis), `torso` and `limb`.
    """
    motors = VARIANTS[variant].motors
    waist = [motors[slot].name for slot, _ in VARIANTS[variant].waist]
    limbs = sorted(motor.name for motor in motors if motor and motor.name not in waist)
    if legs_only:
        limbs = [name for name in limbs if any(part in name for part in ("hip", "knee", "ankle"))]
    torso = '<site name="torso"/>'
    for name in [] if legs_only else reversed(waist):
        torso = _body(name, torso, "0 0 0")
    bodies = [_body(name, ('<site name="limb"/>' if name == limbs[0] else "")) for name in limbs]
    model = f"""
    <mujoco><compiler angle="radian"/><default><geom contype="1" conaffinity="0"/></default>
    <worldbody><body name="pelvis" pos="0 0 1"><freejoint/><geom size="0.1"/>
    <site name="pelvis"/><site name="askew" euler="0.3 -0.2 1"/>{"".join(bodies)}{torso}
    </body></worldbody></mujoco>"""
    return robots.write_robot(folder, model, **_shipped(variant) | robot_file_keys)
