"""One declaration gives an option's flag, launch argument and node parameters."""

import shutil

import pytest
import typer
from support import needs
from support.stack import simreal
from typer.testing import CliRunner

from simreal_deploy import InputError
from simreal_deploy.cli.main import app
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.ros.config.option import declarations
from simreal_deploy.ros.config.run_options import RunOptions

DECLARED = declarations(RunOptions)
BRIEF = ("--policy", "two_link_wave", "--robot", "two_link_arm")
BRIEF += ("--start", "--lockstep", "--duration", 0.2)


def insert_after(path, start, line):
    lines = path.read_text().splitlines()
    (index,) = (index for index, each in enumerate(lines) if each.lstrip().startswith(start))
    indent = lines[index].removesuffix(lines[index].lstrip())
    lines.insert(index + 1, indent + line)
    path.write_text("\n".join(lines))


@pytest.mark.slow
def test_a_new_option_touches_only_its_declaration_and_its_user(tmp_path):
    needs.module("rclpy")
    package = shutil.copytree(needs.ROOT / "simreal_deploy", tmp_path / "simreal_deploy")
    for name in ("package.xml", "config", "models"):
        (tmp_path / name).symlink_to(needs.ROOT / name)
    field = 'lucky_number: Annotated[int, Option("It is logged.", Node.POLICY)] = 0'
    insert_after(package / "ros/config/run_options.py", "lan: ", field)
    use = 'print(f"lucky: {options.lucky_number + 1}", flush=True)'
    insert_after(package / "ros/policy/loop.py", "options = ", use)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        done = simreal(
            "run", *BRIEF, "--lucky-number", 41, environment={"PYTHONPATH": str(tmp_path)}
        )
    assert done.returncode == 0, done.stderr
    assert "lucky: 42" in done.stdout


@pytest.mark.slow
def test_a_recording_may_have_the_name_of_its_world(tmp_path, monkeypatch):
    needs.module("rclpy")
    monkeypatch.chdir(tmp_path)
    done = simreal("run", *BRIEF, "--world", "warm", "--record", "warm")
    assert done.returncode == 0, done.stderr
    shipped = needs.ROOT / "config/worlds/warm.yaml"
    assert (tmp_path / "warm/sim/world.yaml").read_text() == shipped.read_text()


@pytest.mark.parametrize(
    "words",
    [("check",), ("evaluate", "--episodes", 1, "--workers", 1, "--min-survival", 1, "--json")],
    ids=["check", "evaluate"],
)
def test_max_tilt_overrides_the_robot_file_in_a_rehearsal(words):
    words = [*words, "go2_walk", "--robot", "go2", "--command", "1,0,0", "--duration", 1]
    result = CliRunner().invoke(app, [*map(str, words), "--max-tilt", "0.001"])
    assert result.exit_code == 1
    assert "over 0.001" in result.output


def test_max_tilt_reaches_the_guard_of_a_run():
    config = RunOptions(policy="go2_walk", robot="go2", max_tilt=3.14).driver_config
    assert RobotInterface(config).robot.file.guard.max_tilt == 3.14


@pytest.mark.parametrize("command", ["check", "evaluate"])
@pytest.mark.parametrize("name", ["driver", "first_run", "max_tilt"])
def test_a_rehearsal_has_the_flags_of_a_run(command, name):
    def described(command):
        flags = typer.main.get_command(app).commands[command].params
        (flag,) = (each for each in flags if each.name == name)
        return flag.opts, flag.default, flag.help

    assert described(command) == described("run")


@pytest.mark.parametrize(
    ("name", "text", "parameter", "value"),
    [
        ("start", "True", True, True),
        ("seed", "3", 3.0, 3),
        ("duration", "2", 2, 2.0),
        ("gamepad", "off", False, "off"),
        ("command", "0.5,0,0", [0.5, 0, 0], "0.5,0,0"),
    ],
)
def test_a_launch_argument_and_a_parameter_get_the_declared_type(name, text, parameter, value):
    for read in (DECLARED[name].from_text(text), DECLARED[name].from_parameter(parameter)):
        assert read == value
        assert type(read) is type(value)


@pytest.mark.parametrize(("name", "value"), [("start", 2), ("seed", 0.5), ("duration", "long")])
def test_a_value_of_another_type_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=f"{name}: must be"):
        DECLARED[name].from_text(str(value))
    with pytest.raises(InputError, match=f"{name}: must be"):
        DECLARED[name].from_parameter(value)
