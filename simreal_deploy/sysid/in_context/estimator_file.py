"""An estimator on disk: a folder with `estimator.yaml` and `estimator.onnx`."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import Field

from simreal_deploy.common import schema
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section
from simreal_deploy.common.share import find_estimator
from simreal_deploy.common.text_file import readable
from simreal_deploy.policy.bundle import checksum
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.in_context.features import VERSION

SETTINGS = "estimator.yaml"
NETWORK = "estimator.onnx"
SCALES = "parameters"  # the key of their checksum
AGAIN = "train another with `simreal estimator`"


class EstimatedParameter(Section):
    range: tuple[Number, Number]
    """The range of training, to which estimates are clipped."""
    error: NotNegative
    """RMS over held-out worlds, at the end of a run."""
    nominal_error: NotNegative
    """The same, of the model's own value."""


class EstimatorFile(Section):
    format: Literal[1] = 1
    step_version: int = VERSION
    joints: list[str]
    mass: Positive
    """kg, of the model that it was trained on."""
    mean_kp: NotNegative
    """Of the policy that it was trained under."""
    parameters: dict[str, EstimatedParameter] = Field(min_length=1)
    """By label, in the order of the network's outputs."""
    source: str = ""
    sha256: dict[str, str]

    def words(self) -> list[str]:
        """The parameters and their ranges, in the syntax of `--fit`."""
        pairs = self.parameters.items()
        return [f"{label}:shared={each.range[0]!r}:{each.range[1]!r}" for label, each in pairs]


def scales_checksum(parameters: dict[str, EstimatedParameter]) -> str:
    """The network gives bare fractions, which mean nothing under another order or range."""
    scales = [(label, *map(float, each.range)) for label, each in parameters.items()]
    return hashlib.sha256(repr(scales).encode()).hexdigest()


def model_mass(robot: Robot) -> float:
    return float(robot.source.model.body_subtreemass[robot.root_body])


def read_estimator(given: str | Path, robot: Robot) -> tuple[Path, EstimatorFile]:
    """An estimator's folder and settings, checked against this robot and its network."""
    folder = find_estimator(given)
    path = folder / SETTINGS
    file = schema.load(EstimatorFile, path)
    if file.step_version != VERSION:
        problem = f"is {file.step_version}, but this release makes {VERSION}; {AGAIN}"
        raise InputError(problem, file=path, field="step_version")
    if file.joints != robot.joint_names:
        problem = f"are {listed(file.joints)}, but the robot's are {listed(robot.joint_names)}"
        raise InputError(f"{problem}, in that order; {AGAIN}", file=path, field="joints")
    with readable(folder / NETWORK):
        if checksum(folder / NETWORK) != file.sha256.get(NETWORK):
            problem = f"is not that of {NETWORK}; restore the two files, or {AGAIN}"
            raise InputError(problem, file=path, field="sha256")
    if scales_checksum(file.parameters) != file.sha256.get(SCALES):
        problem = "do not have the names, order and ranges that the network was trained on"
        raise InputError(f"{problem}; restore the file, or {AGAIN}", file=path, field=SCALES)
    return folder, file
