"""What a simulator or an emulator takes from the bundles that are to run on it."""

from collections.abc import Sequence

from pydantic import ConfigDict, Field

from simreal_deploy.common import schema
from simreal_deploy.common.share import find_bundle
from simreal_deploy.robot.input_spec import InputSpec
from simreal_deploy.robot.objects import CompleteObjects
from simreal_deploy.sim.world import World


class Task(schema.Section):
    """A part of policy.yaml. The whole would bring onnxruntime into the servo process."""

    model_config = ConfigDict(extra="ignore")

    objects: CompleteObjects = Field(default_factory=dict)
    inputs: dict[str, InputSpec] = Field(default_factory=dict)


def tasks_of(bundles: Sequence[str]) -> list[Task]:
    return [schema.load(Task, find_bundle(each) / "policy.yaml") for each in bundles]


def task_world(given: str, tasks: Sequence[Task]) -> World:
    """A world by its path or name, with the objects of these tasks."""
    world = World.load(given)
    for task in tasks:
        world = world.with_objects(task.objects)
    return world
