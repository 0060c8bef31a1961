"""The `simreal` command. Each subcommand loads what it needs when it runs, to start quickly."""

import sys

import typer

from simreal_deploy.cli.align_command import align_command
from simreal_deploy.cli.capture_command import capture_command
from simreal_deploy.cli.check_command import check_command
from simreal_deploy.cli.console_command import console_command
from simreal_deploy.cli.demo_command import demo_command
from simreal_deploy.cli.diagnose_command import diagnose_command
from simreal_deploy.cli.estimator_command import estimator_command
from simreal_deploy.cli.evaluate_command import evaluate_command
from simreal_deploy.cli.excite_command import excite_command
from simreal_deploy.cli.explore_command import explore_command
from simreal_deploy.cli.export_command import export_command
from simreal_deploy.cli.hardware_commands import calibrate_command, doctor_command, emulate_command
from simreal_deploy.cli.identify_command import identify_command
from simreal_deploy.cli.import_command import import_command
from simreal_deploy.cli.log_commands import convert_command, repair_command
from simreal_deploy.cli.predict_command import predict_command
from simreal_deploy.cli.render_command import render_command
from simreal_deploy.cli.replay_command import replay_command
from simreal_deploy.cli.report_command import report_command
from simreal_deploy.cli.run_command import run_command
from simreal_deploy.cli.urdf_command import urdf_command
from simreal_deploy.cli.widen_command import widen_command
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.garbage import collect_rarely

app = typer.Typer(
    help="Run a policy trained in simulation on a robot, behind a safety guard, recorded.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo_command)
app.command("import")(import_command)
app.command("capture", context_settings={"allow_interspersed_args": False})(capture_command)
app.command("check")(check_command)
app.command("run")(run_command)
app.command("replay")(replay_command)
app.command("console")(console_command)
app.command("evaluate")(evaluate_command)
app.command("excite")(excite_command)
app.command("explore")(explore_command)
app.command("identify")(identify_command)
app.command("predict")(predict_command)
app.command("widen")(widen_command)
app.command("export")(export_command)
app.command("estimator")(estimator_command)
app.command("urdf")(urdf_command)
app.command("convert")(convert_command)
app.command("repair")(repair_command)
app.command("report")(report_command)
app.command("render")(render_command)
app.command("diagnose")(diagnose_command)
app.command("doctor")(doctor_command)
app.command("calibrate")(calibrate_command)
app.command("align")(align_command)
app.command("emulate")(emulate_command)


def main() -> None:
    collect_rarely()
    try:
        app(prog_name="simreal")
    except SimrealError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)


if __name__ == "__main__":
    main()
