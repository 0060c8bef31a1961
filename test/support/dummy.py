"""A hardware driver whose robot is one state that a test edits."""

from simreal_deploy import Driver, RobotState
from simreal_deploy.drivers import registry
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.state import SIGNALS
from support import robots


class Dummy(Driver):
    signals = frozenset(SIGNALS)

    def __init__(self, robot, settings):
        super().__init__(robot, settings)
        self.motors = RobotState.zeros(robot)
        self.written = []
        self.speaks = True
        self.motors.base_lin_acc[2] = 9.81
        self.motors.joint_temperature = 30.0

    def read(self, state):
        state.data = self.motors.data
        return self.speaks

    def write(self, command):
        self.written.append(command)


def dummy_rig(monkeypatch, folder, model=robots.ARM, **settings):
    monkeypatch.setattr(registry, "driver_class", lambda _: Dummy)
    limits = {".*": {"max_torque": 5, "max_speed": 10}}
    defaults = {"joints": limits, "guard": {"state_timeout": 1.0}}
    interface = RobotInterface.of(robots.write_robot(folder, model, **defaults | settings), "dummy")
    interface.open()
    return interface
