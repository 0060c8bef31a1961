"""Robots whose motion has a closed form, and plants in a world."""

import numpy as np

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from support.robots import write_robot

# A flywheel of 0.1 kg m^2 on a motor of 10 N m, with no gravity about its axis.
WHEEL = """
<mujoco>
  <option timestep="0.002"/>
  <worldbody><body name="stand"><body name="wheel">
    <joint name="axle" axis="0 0 1"/>
    <inertial pos="0 0 0" mass="2" diaginertia="0.08 0.08 0.1"/>
  </body></body></worldbody>
  <actuator><motor joint="axle" ctrlrange="-10 10"/></actuator>
</mujoco>
"""

# A 4 kg brick with a light rotor, on a floor.
BRICK = """
<mujoco>
  <option timestep="0.002" cone="elliptic"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body name="brick" pos="0 0 0.05">
      <freejoint/>
      <geom name="sole" type="box" size="0.2 0.2 0.05" mass="3.99" priority="1"/>
      <body><joint name="rotor" armature="0.01"/><inertial pos="0 0 0" mass="0.01"
        diaginertia="1e-4 1e-4 1e-4"/></body>
    </body>
  </worldbody>
</mujoco>
"""


def plant_in(folder, model, count=1, **world):
    return Plant(write_robot(folder, model), count, world=parse(World, world))


def run(plant, seconds, **command):
    """What the sensors report after each tick, as one state with a row a tick."""
    motors = MotorCommand.zeros(len(plant.robot.joint_names))
    for name, value in command.items():
        setattr(motors, name, value)
    state = RobotState.zeros(plant.robot)
    rows = []
    for _ in range(round(seconds / plant.period)):
        plant.tick(motors)
        plant.read(state)
        rows.append(state.data.copy())
    log = RobotState.zeros(plant.robot, (len(rows),))
    log.data = np.array(rows)
    return log
