"""Plans a run from the options that the user gave, and from a parameter file for the rest."""

from collections.abc import Mapping
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.ros.config.parameter_file import (
    NO_FILE,
    NoSectionError,
    join_namespaces,
    read_parameter_file,
)
from simreal_deploy.ros.stack import LaunchPlan, Stack

REQUIRED_OPTIONS = ("policy", "robot")
_ALTERNATIVES = (("record", "record_runs"), ("command", "commands"))
"""A run takes one of each pair, so giving one also replaces the file's other."""


def plan_run(
    given: Mapping[str, Any],
    file: str = "",
    *,
    file_is_optional: bool = False,
    outer: str = "",
    required: tuple[str, ...] = REQUIRED_OPTIONS,
    simulated: bool = False,
) -> tuple[Stack, LaunchPlan]:
    """What is `given` wins over the file. `outer` is a namespace that comes before the run's own.

    An optional file need not have a section for us. With `simulated`, the file alone cannot
    make this a run on hardware.
    """
    try:
        settings = read_parameter_file(file, given.get("namespace"), outer) if file else NO_FILE
    except NoSectionError:
        if not file_is_optional:
            raise
        settings = NO_FILE._replace(notes=[f"{file} is for other nodes: no section matches ours"])
    values = dict(settings.options)
    for pair in _ALTERNATIVES:
        if any(given.get(name) for name in pair):
            values = {name: value for name, value in values.items() if name not in pair}
    values.update(given)
    notes = list(settings.notes)
    named_by_file = "driver" in values and "driver" not in given
    if simulated and named_by_file and values["driver"] != "mujoco" and not values.get("emulate"):
        notes.append(f"{file}: this is a simulation, so `driver: {values.pop('driver')}` is unused")
    for name in required:
        if not values.get(name):
            problem = f"is missing; give --{name} or {name}:=, or set it in a parameter file"
            raise InputError(problem, field=name)
    values["namespace"] = join_namespaces(outer, values.get("namespace", ""))
    stack = Stack(**values)
    plan = stack.plan()
    processes = [
        each._replace(command=each.command + settings.arguments(each.name))
        for each in plan.processes
    ]
    return stack, plan._replace(processes=processes, assumptions=notes + plan.assumptions)
