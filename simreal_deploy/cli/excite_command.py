"""simreal excite"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.joint_options import per_joint, per_joint_table
from simreal_deploy.cli.options import (
    DriverOption,
    EmulateOption,
    HangingOption,
    ModelOption,
    NamespaceOption,
    NoConsoleOption,
    RobotOption,
    WorldOption,
    flag,
)
from simreal_deploy.common.errors import Exit, InputError

if TYPE_CHECKING:
    from simreal_deploy.drivers.robot_interface import RobotInterface
    from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
    from simreal_deploy.sysid.experiments.excite.trial import FittedExcitation

# A run with a duration ends with its motion or at a fault. This duration is never reached.
UNTIL_IT_ENDS = 1e6  # s


def excite_command(
    robot: RobotOption,
    record: Annotated[str, flag("record")] = "",
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="BUNDLE", help="Only write it, as a bundle.")
    ] = "",
    driver: DriverOption = "mujoco",
    emulate: EmulateOption = False,
    model: ModelOption = "",
    world: WorldOption = "",
    hanging: HangingOption = False,
    signal: Annotated[
        list[str] | None, typer.Option(help="chirp, multisine or steps; repeat it. Unset: all.")
    ] = None,
    joints: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Those that move. Unset: all.")
    ] = None,
    amplitude: Annotated[list[str] | None, per_joint("At most; 0.3 rad or 0.03 m.")] = None,
    centre: Annotated[list[str] | None, per_joint("The pose to move about.")] = None,
    kp: Annotated[list[str] | None, per_joint("Stiffness.")] = None,
    kd: Annotated[list[str] | None, per_joint("Damping.")] = None,
    frequencies: Annotated[str, typer.Option(metavar="LOW,HIGH", help="Hz. Unset: 0.2,6.")] = "",
    duration: Annotated[float | None, typer.Option(help="s in all. Unset: 8 a signal.")] = None,
    rate: Annotated[float | None, typer.Option(help="Targets a second. Unset: 50.")] = None,
    share: Annotated[
        float | None, typer.Option(help="Of the speed and torque limits. Unset: 0.5.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Draws the phases, the steps and the world.")] = 0,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Run a simulator by the clock, not in lockstep.")
    ] = False,
    view: Annotated[bool, flag("view")] = False,
    namespace: NamespaceOption = "",
    lan: Annotated[bool, flag("lan")] = False,
    no_console: NoConsoleOption = False,
) -> None:
    """Move the joints in chirps, multisines and steps, and record them for `identify`."""
    from simreal_deploy.common.schema import parse
    from simreal_deploy.common.share import user_path
    from simreal_deploy.drivers.config import DriverConfig
    from simreal_deploy.drivers.robot_interface import RobotInterface
    from simreal_deploy.recording.folder import require_free
    from simreal_deploy.ros.stack import HANG_IT, Stack
    from simreal_deploy.ros.supervisor import supervise
    from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings

    if bool(record) == bool(output):
        raise InputError("give either --record DIR, to run it, or -o BUNDLE, to write it only")
    require_free(user_path(record or output))
    if frequencies and frequencies.count(",") != 1:
        raise InputError(f"is {frequencies!r}; give two, as in 0.2,6", field="frequencies")
    tables = {"amplitude": amplitude, "centre": centre, "kp": kp, "kd": kd}
    given = {
        "signals": signal or None,
        "joints": joints or None,
        "frequencies": frequencies.split(",") if frequencies else None,
        "duration": duration,
        "rate": rate,
        "share": share,
        "seed": seed,
        **{name: per_joint_table(words or []) for name, words in tables.items()},
    }
    settings = parse(
        ExcitationSettings, {key: value for key, value in given.items() if value is not None}
    )
    interface = RobotInterface(DriverConfig(robot, driver, model, emulate, world, seed))
    if record and interface.real and interface.robot.floating and not hanging:
        raise InputError(HANG_IT, field="hanging")
    fitted = _rehearsed(interface, settings)
    if output:
        print_assumptions(interface.robot.assumptions())
        fitted.excitation.write(user_path(output))
        print(f"wrote {output}; `simreal run --policy` plays it")
        return
    with tempfile.TemporaryDirectory() as scratch:  # the recording keeps a copy of the bundle
        fitted.excitation.write(bundle := Path(scratch, "excitation"))
        plan = Stack(
            robot=robot,
            driver=driver,
            model=model,
            emulate=emulate,
            world=world,
            seed=seed,
            policy=str(bundle),
            record=record,
            start=not interface.real,
            lockstep=bool(interface.simulator) and not real_time,
            duration=UNTIL_IT_ENDS,
            namespace=namespace,
            view=view,
            lan=lan,
            hanging=hanging,
        ).plan()
        print_assumptions(plan.assumptions)
        if interface.real:
            print("waiting for the services `stand` and then `start`; Ctrl-C ends it", flush=True)
        status = supervise(plan, console=not no_console)
    if status == Exit.DONE:
        print("`simreal identify` fits a world to the recording")
    raise typer.Exit(status)


def _rehearsed(interface: "RobotInterface", settings: "ExcitationSettings") -> "FittedExcitation":
    from simreal_deploy.sysid.experiments.excite.excitation import Excitation
    from simreal_deploy.sysid.experiments.excite.format import summary
    from simreal_deploy.sysid.experiments.excite.trial import fit

    if settings.rate * interface.driver.period > 1 + 1e-9:
        problem = (
            f"is above the servo loop's {1 / interface.driver.period:g} Hz; give a lower --rate"
        )
        raise InputError(problem, field="rate")
    excitation = Excitation.design(interface.robot, settings)
    print_assumptions(excitation.stance.assumptions)
    if interface.driver.position_only:
        print_assumptions(["kp below is the servos' own stiffness, which no command changes"])
    print(f"rehearsing {excitation.duration:g} s on the model", flush=True)
    fitted = fit(excitation, None if interface.simulator else interface.traits)
    print_assumptions(fitted.assumptions)
    print(summary(fitted), flush=True)
    return fitted
