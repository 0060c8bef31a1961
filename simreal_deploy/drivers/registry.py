"""Finds a driver by name, and checks that it suits a robot and a policy."""

from importlib.metadata import EntryPoint, entry_points

from simreal_deploy.common.errors import InputError, located, one_line, unknown
from simreal_deploy.drivers.driver import Driver, Simulator
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile
from simreal_deploy.sim.world import World

GROUP = "simreal_deploy.drivers"
_OWN = {"mujoco": "simreal_deploy.drivers.mujoco_driver:MujocoDriver"}


def make_driver(name: str, robot: Robot, world: str = "", seed: int = 0) -> Driver:
    """A driver that is not yet open. `world` is a simulation's, and `seed` draws it."""
    known = {point.name: point for point in entry_points(group=GROUP)}
    known |= {own: EntryPoint(own, target, GROUP) for own, target in _OWN.items()}
    if name not in known:
        raise InputError(unknown("driver", name, sorted(known)), field="driver")
    try:
        kind = known[name].load()
    except (ImportError, AttributeError) as error:
        problem = f"{name} cannot be loaded ({one_line(error)}); install what its package needs"
        raise InputError(problem, field="driver") from None
    if not (isinstance(kind, type) and issubclass(kind, Driver)):
        problem = f"{known[name].value} must be a subclass of simreal_deploy.Driver"
        raise InputError(problem, field="driver")
    if world and not issubclass(kind, MujocoDriver):
        raise InputError(f"is for the simulated robot; leave it out with {name}", field="world")
    if not issubclass(kind, Simulator):
        _require_limits(robot)
    settings = robot.file.drivers.get(name, {})
    with located(robot.path, f"drivers.{name}"):
        if issubclass(kind, MujocoDriver):
            return kind(robot, settings, World.load(world), seed)
        return kind(robot, settings)


def _require_limits(robot: Robot) -> None:
    """A model's limits are those of a simulation, and MJCF has none for speed."""
    for key in ("max_torque", "max_speed"):
        pairs = zip(robot.joint_names, robot.settings, strict=True)
        if missing := [name for name, settings in pairs if getattr(settings, key) is None]:
            problem = f"hardware needs a {key} for every joint; add one for {', '.join(missing)}"
            raise InputError(problem, file=robot.path, field="joints")


def require_signals(driver: Driver, profile: Profile) -> None:
    """Refuse a policy that reads what the driver cannot supply. Zeros are never fed instead."""
    missing = [name for name in profile.needs if name not in driver.signals]
    inputs, offered = profile.inputs.items(), dict(driver.inputs)
    if profile.sensors and isinstance(driver, Simulator):
        offered |= {name: each.size for name, each in driver.sensors(profile.sensors)().items()}
    missing += [f"{name} ({size} values)" for name, size in inputs if offered.get(name) != size]
    if missing:
        raise InputError(
            f"the policy reads {', '.join(missing)}, which this driver cannot supply; "
            "use a driver that does, give an extra input a topic under `inputs`, or train without",
            field="observations",
        )
    if profile.period < driver.period * (1 - 1e-9):
        raise InputError(
            f"is {1 / profile.period:g} Hz, above the servo loop's {1 / driver.period:g} Hz; "
            "raise the robot's servo_rate or, in simulation, shorten the model's time step",
            field="rate",
        )


def require_simulator(driver: Driver, *, start: bool, lockstep: bool) -> None:
    if isinstance(driver, Simulator):
        return
    if start:
        problem = "is for simulation; on hardware, call the services stand and start yourself"
        raise InputError(problem, field="start")
    if lockstep:
        raise InputError("is for simulation; a real robot does not wait", field="lockstep")
