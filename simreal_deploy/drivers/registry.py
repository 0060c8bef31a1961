"""Finds a driver by name, and checks that it suits a robot and a policy."""

import difflib
import inspect
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError, located, one_line, unknown
from simreal_deploy.common.python_file import run_file
from simreal_deploy.common.share import user_path
from simreal_deploy.drivers.driver import Driver, Simulator
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.task import task_world, tasks_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile

GROUP = "simreal_deploy.drivers"
_OWN = {
    "mujoco": "simreal_deploy.drivers.mujoco_driver:MujocoDriver",
    "unitree": "simreal_deploy.drivers.unitree.driver:UnitreeDriver",
    "feetech": "simreal_deploy.drivers.feetech.driver:FeetechDriver",
    "dynamixel": "simreal_deploy.drivers.dynamixel.driver:DynamixelDriver",
    "can": "simreal_deploy.drivers.can.driver:CanDriver",
    "ros2_control": "simreal_deploy.ros.ros2_control.driver:ControlDriver",
}
_EXTRAS = {
    "unitree": "unitree",
    "feetech": "serial",
    "dynamixel": "serial",
    "can": "can",
    "ros2_control": "ros",
}


def _known() -> dict[str, EntryPoint]:
    known = {point.name: point for point in entry_points(group=GROUP)}
    return known | {own: EntryPoint(own, target, GROUP) for own, target in _OWN.items()}


def entry_name(name: str) -> str:
    """A driver's key under `drivers` in the robot file. That of a Python file is its stem."""
    return Path(name).stem if name.endswith(".py") else name


def _from_file(path: Path) -> type[Driver]:
    module = run_file(path, "driver")
    classes = [kind for _, kind in inspect.getmembers(module, inspect.isclass)]
    own = {k for k in classes if issubclass(k, Driver) and k.__module__ == module.__name__}
    kinds = [kind for kind in own if own.isdisjoint(kind.__subclasses__())]
    if len(kinds) != 1:
        problem = f"defines {len(kinds)} subclasses of simreal_deploy.Driver; keep exactly one"
        raise InputError(problem, file=path)
    if inspect.isabstract(kinds[0]):
        lacking = ", ".join(sorted(kinds[0].__abstractmethods__))
        raise InputError(f"{kinds[0].__name__} lacks {lacking}; define what it lacks", file=path)
    return kinds[0]


def driver_class(name: str) -> type[Driver]:
    if name.endswith(".py"):
        return _from_file(user_path(name).absolute())
    known = _known()
    if name not in known:
        problem = f"{unknown('driver', name, sorted(known))}; or give a driver's FILE.py"
        raise InputError(problem, field="driver")
    try:
        kind = known[name].load()
    except (ImportError, AttributeError) as error:
        needs = f"the extra `{_EXTRAS[name]}`" if name in _EXTRAS else "what its package needs"
        problem = f"{name} cannot be loaded ({one_line(error)}); install {needs}"
        raise InputError(problem, field="driver") from None
    if not (isinstance(kind, type) and issubclass(kind, Driver)):
        problem = f"{known[name].value} must be a subclass of simreal_deploy.Driver"
        raise InputError(problem, field="driver")
    return kind


def make_driver(
    name: str,
    robot: Robot,
    world: str = "",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    bundles: Sequence[str] = (),
) -> Driver:
    """A driver that is not yet open. `world` is a simulation's, and `seed` draws it.

    `settings` take the place of the robot file's. A simulation has the objects of `bundles`.
    """
    kind = driver_class(name)
    if world and not issubclass(kind, MujocoDriver):
        problem = f"is for a simulated robot; leave it out with {name}, or add --emulate"
        raise InputError(problem, field="world")
    if not issubclass(kind, Simulator):
        _require_limits(robot)
    name = entry_name(name)
    _refuse_misspelt_entry(name, robot)
    settings = robot.file.drivers.get(name, {}) if settings is None else settings
    with located(robot.path, f"drivers.{name}"):
        if issubclass(kind, MujocoDriver):
            return kind(robot, settings, task_world(world, tasks_of(bundles)), seed)
        return kind(robot, settings)


def _refuse_misspelt_entry(name: str, robot: Robot) -> None:
    """An entry may be for a driver that is not installed here, but not one so near this name."""
    if name in robot.file.drivers:
        return
    known = _known()
    strays = {key.lower(): key for key in robot.file.drivers if key not in known}
    if near := difflib.get_close_matches(name.lower(), strays, n=1, cutoff=0.7):
        problem = f"names no driver; for its settings to count, call it {name}"
        raise InputError(problem, file=robot.path, field=f"drivers.{strays[near[0]]}")


def _require_limits(robot: Robot) -> None:
    """A model's limits are those of a simulation, and MJCF has none for speed."""
    for key in ("max_torque", "max_speed"):
        pairs = zip(robot.joint_names, robot.settings, strict=True)
        if missing := [name for name, settings in pairs if getattr(settings, key) is None]:
            problem = f"hardware needs a {key} for every joint; add one for {', '.join(missing)}"
            raise InputError(problem, file=robot.path, field="joints")


def require_signals(driver: Driver, profile: Profile, others: Collection[str] = ()) -> None:
    """Refuse a policy that reads what nothing supplies. Zeros are never fed instead.

    `others` are the signals that come from elsewhere.
    """
    missing = [name for name in profile.needs if name not in {*driver.signals, *others}]
    inputs = profile.inputs.items()
    offered = dict(driver.inputs)
    if profile.sensors and isinstance(driver, Simulator):
        offered |= {name: each.size for name, each in driver.sensors(profile.sensors)().items()}
    missing += [f"{name} ({size} values)" for name, size in inputs if offered.get(name) != size]
    if missing:
        remedy = "use a driver that does, give an extra input a topic under `inputs`"
        if missing[0].startswith("base_"):
            remedy = "name an imu.topic, and an odom.topic or odom.feet, in the robot file"
        elif missing[0] == "joint_temperature" and isinstance(driver, Simulator):
            remedy = "give a --world with joints.copper_loss or joints.temperature, such as `warm`"
        elif missing[0] == "joint_temperature":
            remedy = "use a driver whose motors report their temperatures"
        raise InputError(
            f"the policy reads {', '.join(missing)}, which this driver cannot supply; "
            f"{remedy}, or train without",
            field="observations",
        )
    if profile.period < driver.period * (1 - 1e-9):
        raise InputError(
            f"is {1 / profile.period:g} Hz, above the servo loop's {1 / driver.period:g} Hz; "
            "raise the robot's servo_rate or, in simulation, shorten the model's time step",
            field="rate",
        )


def require_simulator(
    driver: Driver, *, start: bool, lockstep: bool, emulated: bool = False
) -> None:
    if isinstance(driver, Simulator):
        return
    if start and not emulated:
        problem = "is for simulation; on hardware, call the services stand and start yourself"
        raise InputError(problem, field="start")
    if lockstep:
        problem = "is for simulation; a real robot does not wait, nor does its emulator"
        raise InputError(problem, field="lockstep")
