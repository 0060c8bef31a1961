"""Tiny robots."""

import yaml

from simreal_deploy import Robot

ARM = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" range="-2 2" armature="0.01"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="base_link" pos="0 0 1">
      <body name="upper">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0.3 0 0" mass="0.5"/>
        <body name="lower" pos="0.3 0 0">
          <joint name="elbow"/>
          <geom fromto="0 0 0 0.2 0 0" mass="0.3"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-10 10"/>
    <motor joint="elbow" ctrlrange="-5 5"/>
  </actuator>
</mujoco>
"""

# A box on three stubby legs. Its motors are in another order than its joints.
WALKER = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" range="-1.5 1.5" armature="0.01"/>
    <geom type="capsule" size="0.02" mass="0.2"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="trunk" pos="0 0 0.3">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.03" mass="2"/>
      <site name="imu" euler="0 0 1.5707963267948966"/>
      <body name="left_leg" pos="0.15 0.1 0">
        <joint name="left"/><geom fromto="0 0 0 0 0 -0.15"/>
      </body>
      <body name="right_leg" pos="0.15 -0.1 0">
        <joint name="right"/><geom fromto="0 0 0 0 0 -0.15"/>
      </body>
      <body name="tail_leg" pos="-0.15 0 0">
        <joint name="tail"/><geom fromto="0 0 0 0 0 -0.15"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="right" ctrlrange="-8 8"/>
    <motor joint="tail" ctrlrange="-8 8"/>
    <motor joint="left" ctrlrange="-8 8"/>
  </actuator>
</mujoco>
"""

# Two legs with a knee each, and one light arm. It stands at about (-0.4, 0.8).
_LEG = """
      <body name="{0}_thigh" pos="0 {1} 0">
        <joint name="{0}_hip"/><geom fromto="0 0 0 0 0 -0.3"/>
        <body name="{0}_shin" pos="0 0 -0.3">
          <joint name="{0}_knee"/><geom fromto="0 0 0 0 0 -0.3"/>
        </body>
      </body>"""
BIPED = f"""
<mujoco>
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" range="-2.8 2.8" armature="0.01" actuatorfrcrange="-60 60"/>
    <geom type="capsule" size="0.02" mass="0.5"/>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 0.62">
      <freejoint/>
      <geom type="box" size="0.05 0.1 0.05" mass="10"/>
      {_LEG.format("left", 0.1)}
      {_LEG.format("right", -0.1)}
      <body name="hand" pos="0.1 0 0.1">
        <joint name="wrist"/><geom fromto="0 0 0 0.05 0 0"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""


def write_robot(folder, model, name="model.xml", **settings):
    """Write a model, and a robot.yaml with these settings, and load it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(model)
    content = {"format": 1, "model": name, **settings}
    (folder / "robot.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return Robot.load(folder / "robot.yaml")


def told(robot, *words):
    """Whether one of the robot's assumptions has all these words."""
    return any(all(word in line for word in words) for line in robot.assumptions())


# The arm, with two jaws that one motor pulls through a tendon. They are half open at home.
_JAW = """<body pos="0.2 0 0">
  <joint name="{0}" type="slide" axis="0 {1} 0" range="0 0.04" damping="2"/>
  <geom fromto="0 0 0 0.04 0 0" mass="0.02"/></body>"""
GRIPPER = ARM.replace(
    'mass="0.3"/>', 'mass="0.3"/>' + _JAW.format("left", 1) + _JAW.format("right", -1)
).replace(
    "</actuator>",
    """<position name="grip" tendon="jaws" kp="100" forcerange="-20 20"/></actuator>
  <tendon><fixed name="jaws">
    <joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/>
  </fixed></tendon>
  <keyframe><key name="home" qpos="0.1 0.2 0.02 0.02" ctrl="0 0 0"/></keyframe>""",
)


# The arm, with a slide in place of its elbow. RACK_JOINT puts that on a pinion of 10 mm radius.
RACK = ARM.replace(
    '<joint name="elbow"/>',
    '<joint name="elbow" axis="0 1 0" type="slide" range="-0.02 0.02" armature="1"/>',
).replace('ctrlrange="-5 5"', 'ctrlrange="-60 60"')
RACK_JOINT = {
    "transmission": 100,
    "max_torque": 60,
    "max_speed": 0.1,
    "safe_kp": 4000,
    "safe_kd": 100,
}
