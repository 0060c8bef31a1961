"""simreal doctor, simreal calibrate and simreal emulate"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions, report
from simreal_deploy.cli.options import (
    DriverOption,
    EmulateOption,
    JsonOption,
    MishapOption,
    ModelOption,
    NamespaceOption,
    PluginOption,
    ProviderOption,
    RobotOption,
    WorldOption,
)
from simreal_deploy.common.errors import DriverError, InputError, SimrealError, located, one_line
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.config import DriverConfig

if TYPE_CHECKING:
    from simreal_deploy.common.arrays import Floats
    from simreal_deploy.drivers.robot_interface import RobotInterface


UNTIMED = ("link", "readings")  # after such a failure, there are no states to time a tick on


def _interface(config: DriverConfig, namespace: str = "") -> "RobotInterface":
    from simreal_deploy.drivers.robot_interface import RobotInterface
    from simreal_deploy.ros.config import network

    network.check_names(namespace)
    interface = RobotInterface(config)
    if interface.simulator:
        raise InputError("this command is for hardware; name the robot's driver", field="driver")
    os.environ[network.NAMESPACE_VARIABLE] = f"/{namespace.strip('/')}"
    if interface.real:
        os.environ[network.LAN_VARIABLE] = "1"
    return interface


@contextlib.contextmanager
def _opened(interface: "RobotInterface") -> Iterator[None]:
    try:
        interface.open()
        yield
    except OSError as error:
        raise DriverError(one_line(error)) from None
    finally:
        interface.close()


def doctor_command(
    robot: RobotOption,
    driver: DriverOption,
    policy: Annotated[
        str, typer.Option(metavar="BUNDLE", help="Time this policy's tick too.")
    ] = "",
    provider: ProviderOption = "cpu",
    plugin: PluginOption = None,
    model: ModelOption = "",
    emulate: EmulateOption = False,
    mishap: MishapOption = None,
    world: WorldOption = "",
    namespace: NamespaceOption = "",
    as_json: JsonOption = False,
) -> None:
    """Run the preflight on a robot, and time its tick on this computer. Nothing moves."""
    from simreal_deploy.commissioning.computer import inspect_computer
    from simreal_deploy.commissioning.tick_timing import time_ticks
    from simreal_deploy.drivers.preflight import preflight
    from simreal_deploy.policy.policy import Policy

    interface = _interface(
        DriverConfig(robot, driver, model, emulate, world, 0, " ".join(mishap or ())), namespace
    )
    loaded = None
    if policy:
        loaded = Policy.load(policy, interface.robot, provider=provider, plugins=plugin or ())

    def findings() -> Iterator[Finding]:
        try:
            with _opened(interface):
                found = preflight(interface)
                yield from found
                if not any(each.level == "failure" and each.kind in UNTIMED for each in found):
                    yield from time_ticks(interface, loaded)
        except DriverError as error:
            yield failure("link", str(error))
        yield from inspect_computer()

    assumptions = interface.robot.assumptions() + interface.assumptions
    raise typer.Exit(report(findings(), assumptions, as_json=as_json))


def calibrate_command(
    robot: RobotOption,
    driver: DriverOption,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new robot file: a copy, with the calibration.")
    ],
    pose: Annotated[
        str, typer.Option(help="The model's keyframe to hold the robot in. Unset: all zeros.")
    ] = "",
    stops: Annotated[
        bool, typer.Option("--stops", help="Use each joint's end stops, in place of a pose.")
    ] = False,
    joints: Annotated[str, typer.Option(help="A name or pattern; the others keep theirs.")] = ".*",
    model: ModelOption = "",
    emulate: EmulateOption = False,
    namespace: NamespaceOption = "",
) -> None:
    """Find each motor's zero and direction, while you move the limp robot by hand."""
    from simreal_deploy.commissioning.calibration import Calibrator, reference_pose, require_stops
    from simreal_deploy.common.names import matching
    from simreal_deploy.pages.output import require_new, write_new
    from simreal_deploy.robot.robot_text import edited_copy

    require_new(output)
    interface = _interface(DriverConfig(robot, driver, model, emulate), namespace)
    loaded = interface.robot
    with located(field="joints"):
        chosen = matching(joints, loaded.joint_names)
    if stops:
        require_stops(loaded, chosen)

    def ask(text: str, meant: "Floats") -> None:
        try:
            input(f"{text} Then press Enter. ")
        except EOFError:
            raise SimrealError("the input ended; nothing was written") from None
        if interface.emulation:  # nobody can reach an emulated robot, so it does as it is told
            interface.emulation.pose(meant)
            interface.emulation.look()
            time.sleep(0.1)

    calibrator = Calibrator(interface, reference_pose(loaded, pose), ask, print)
    print_assumptions(interface.driver.assumptions)
    print("No torque comes on. If the motors are stiff, switch them off and on first.")
    with _opened(interface):
        found = calibrator.by_stops(chosen) if stops else calibrator.by_pose(chosen)
    kept = {loaded.joint_names[loaded.index(n)]: old for n, old in loaded.file.calibration.items()}
    calibration = {name: each.model_dump() for name, each in (kept | found).items()}
    for name, each in found.items():
        print(f"{name}: zero {each.zero:+.4f}, direction {each.direction:+d}")
    write_new(output, edited_copy(loaded, output, {"calibration": calibration}))
    if output.parent.resolve() != loaded.path.parent.resolve() and loaded.file.drivers:
        print_assumptions(["any relative path under `drivers` also holds from the new folder"])
    print(f"wrote {output}; next: simreal doctor --robot {output} --driver {driver}")


def emulate_command(
    robot: RobotOption,
    driver: DriverOption,
    model: ModelOption = "",
    mishap: MishapOption = None,
    world: WorldOption = "",
) -> None:
    """Run an emulator alone, for a program of your own. Its base is held. Ctrl-C ends it."""
    from simreal_deploy.common.signals import Ending
    from simreal_deploy.common.yaml_file import yaml_text
    from simreal_deploy.drivers.emulation.emulation import Emulation

    interface = _interface(
        DriverConfig(robot, driver, model, True, world, 0, " ".join(mishap or ()))
    )
    ending = Ending.on_signals()
    with contextlib.closing(Emulation(interface.config)) as emulation:
        print("# The emulator is running. These settings reach it:")
        print(yaml_text({"drivers": {driver: emulation.settings}}), flush=True)
        while not ending:
            emulation.look()
            time.sleep(0.1)
