"""Every key, topic, service and parameter of the product has its place in the manual."""

import ast
import dataclasses
import math
import re
import typing

import pytest
from support.needs import ROOT

from simreal_deploy.common.schema import Section
from simreal_deploy.drivers.can.settings import CanSettings
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings
from simreal_deploy.drivers.unitree.settings import UnitreeSettings
from simreal_deploy.importers.families.description import Description
from simreal_deploy.importers.families.settings import Settings
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.images.steps import STEPS
from simreal_deploy.policy.terms import TERMS
from simreal_deploy.robot.robot_file import GuardSettings, RobotFile
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.run_options import RunOptions, parameters_of
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.messages import SERVICES, SWITCH
from simreal_deploy.servo.payloads import RobotInfo
from simreal_deploy.sim.world import GROUPS, World
from simreal_deploy.sysid.in_context.estimator_file import EstimatorFile


def manual(pages):
    return "\n".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages.split())


def unnamed(names, text):
    """Those that are not set as code, alone or as part of a path such as `imu.site`."""
    code = " ".join(re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text)))
    return sorted(set(names) - set(re.findall(r"[\w/]+", code)))


def rows(text, name):
    """The rows of tables whose first cell has this name."""
    return " ".join(re.findall(rf"(?m)^\|[^|\n]*`{name}`.*", text))


def keys(kind):
    """Of all the sections that a type holds, at any depth."""
    if typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section):
        for name, field in kind.model_fields.items():
            yield name
            yield from keys(field.annotation)
    for part in typing.get_args(kind):
        yield from keys(part)


def literals(path, *callees):
    """The first argument of each such call. The source is read, so that no ROS is needed."""
    for call in ast.walk(ast.parse(path.read_text())):
        if isinstance(call, ast.Call) and ast.unparse(call.func) in callees:
            yield from (each.value for each in call.args[:1] if isinstance(each, ast.Constant))


@pytest.mark.parametrize(
    ("kinds", "pages"),
    [
        (
            [Contract, *TERMS.values(), *STEPS.values()],
            "cameras bundle policies residual manipulation hardware/sensor_topics",
        ),
        (
            [RobotFile],
            "robot safety heat hardware hardware/sensor_topics hardware/odometry hardware/cameras",
        ),
        ([World], "world manipulation"),
        ([Description, Settings], "families"),
        ([EstimatorFile], "in_context"),
        ([UnitreeSettings], "hardware/unitree"),
        ([SerialBusSettings], "hardware/servos"),
        ([CanSettings], "hardware/can"),
    ],
)
def test_every_key_of_a_file_is_named(kinds, pages):
    assert unnamed([key for kind in kinds for key in keys(kind)], manual(pages)) == []


def test_every_term_and_fault_has_a_row():
    terms = manual("bundle policies")
    faults = manual("safety")
    assert [name for name in TERMS if not rows(terms, name)] == []
    assert [cause for cause in Cause if not rows(faults, cause.value)] == []


def test_a_world_key_has_its_unit_and_default():
    text = manual("world")
    for group in GROUPS.values():
        for name, quantity in group.quantities().items():
            cells = re.split(r"\s*[|,]\s*", rows(text, name))
            assert quantity.unit in cells, name
            assert f"{quantity.default:g}" in cells or not 0 < quantity.default < math.inf, name


def test_a_guard_setting_has_its_default():
    text = manual("safety heat")
    for name, value in GuardSettings():
        assert not isinstance(value, float) or rows(text, name).endswith(f"| {value:g} |"), name


def test_every_topic_has_a_row_and_every_service_is_named():
    topics = list(literals(ROOT / "simreal_deploy/ros/messages/topics.py", "Topic"))
    text = manual("ros nodes twin")
    assert "joint_states" in topics
    assert [topic for topic in topics if not rows(text, topic)] == []
    assert unnamed([*SERVICES, f"{SWITCH}NAME"], manual("ros")) == []


def test_every_launch_argument_and_json_key_is_named():
    assert unnamed([field.name for field in dataclasses.fields(RunOptions)], manual("ros")) == []
    assert (
        unnamed([*Profile.model_fields, *RobotInfo().model_dump(by_alias=True)], manual("nodes"))
        == []
    )


@pytest.mark.parametrize(
    "node", [Node.ROBOT, Node.POLICY, Node.RECORDER, Node.TWIN, Node.VIEW], ids=str
)
def test_every_parameter_is_in_its_nodes_rows(node):
    parameters = [each.name for each in parameters_of(node)]
    assert "robot" in parameters
    assert unnamed(parameters, rows(manual("nodes"), node.executable)) == []
