import numpy as np
import pytest
import yaml
from support.bundles import write_linear

from simreal_deploy import RobotState
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides


class Run:
    """A training run's folder, which a test fills and then imports."""

    def __init__(self, folder, robot):
        self.folder = folder / "run"
        self.robot = robot
        self.bundle = folder / "bundle"
        self.assumed = ""
        self.notes = []

    def path(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def yaml(self, name, content):
        self.path(name).write_text(yaml.dump(content, sort_keys=False))

    def network(self, inputs, outputs=3, name="exported/policy.onnx", metadata=None):
        """Its actions are always 1, 2, 3 and so on."""
        bias = np.arange(1, outputs + 1)
        return write_linear(self.path(name), np.zeros((inputs, outputs)), bias, metadata)

    def bring(self, source="", **flags):
        self.policy, assumptions = import_policy(
            self.folder / source, self.robot, self.bundle, Overrides(**flags), self.notes.append
        )
        self.assumed = "\n".join(assumptions)
        return self.policy

    def step(self, command=(), **signals):
        """The observation of one tick. Its motor command is kept as `motors`."""
        state = RobotState.zeros(self.robot)
        for name, values in signals.items():
            setattr(state, name, values)
        self.motors = self.policy.step(state, command)
        return self.policy.observation


@pytest.fixture
def run(tmp_path, walker):
    return Run(tmp_path, walker)
