import pytest
from support import needs
from typer.testing import CliRunner

from simreal_deploy import InputError
from simreal_deploy.cli.main import app
from simreal_deploy.ros import supervisor
from simreal_deploy.ros.config.parameter_file import read_parameter_file
from simreal_deploy.ros.given_options import plan_run

ARM = "policy: two_link_wave, robot: two_link_arm, namespace: from_file"


def section(name, parameters):
    return f"{name}:\n  ros__parameters: {{{parameters}}}\n"


@pytest.fixture
def write(tmp_path):
    def write(*sections):
        (file := tmp_path / "params.yaml").write_text("".join(sections))
        return str(file)

    return write


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        ("/**", True),
        ("/**/robot_node", True),
        ("/lab/**", True),
        ("/*/left/policy_node", True),
        ("/lab/left/*", True),
        ("lab/left/recorder_node", True),
        ("robot_node", True),
        ("/robot_node", False),
        ("/*/robot_node", False),
        ("/lab/right/**", False),
        ("/lab/left/amcl", False),
    ],
)
def test_a_section_counts_where_its_name_fits_and_is_reported_where_not(write, name, matches):
    file = write(section("/**/*", "seed: 1"), section(name, "first_run: 0.5"))
    settings = read_parameter_file(file, "left", "/lab")
    assert ("first_run" in settings.options) == matches
    assert [name in note for note in settings.notes] == ([] if matches else [True])


def test_the_narrower_section_wins_in_either_order(write):
    nested = "/left:\n  robot_node:\n    ros__parameters: {seed: 3}\n"
    sections = [section("/**", "seed: 1, duration: 1"), section("/left/**", "seed: 2, duration: 2")]
    for order in ([*sections, nested], [nested, *sections[::-1]]):
        options = read_parameter_file(write(*order), "left").options
        assert (options["seed"], options["duration"]) == (3, 2.0)


def test_the_files_namespace_chooses_its_sections_unless_one_is_given(write):
    file = write(section("/**", "namespace: left"), section("/left/**", "seed: 2"))
    assert read_parameter_file(file).options == {"namespace": "left", "seed": 2}
    assert read_parameter_file(file, "right").options == {"namespace": "right"}


def test_values_are_read_as_ros_reads_them(write):
    given = "start: yes, tf: Off, gamepad: off, command: [0.5, 0, 0], also: [a, b], cpus: 3"
    assert read_parameter_file(write(section("/**", given))).options == {
        **{"start": True, "tf": False, "gamepad": "off", "command": "0.5,0,0"},
        **{"also": "a:b", "cpus": "3", "namespace": ""},
    }


def test_other_nodes_parameters_are_left_to_them(write):
    amcl = section("amcl", "alpha1: 0.2, nested: {a: [[1]]}")
    settings = read_parameter_file(write(section("/**", "seed: 1, robot_id: 7"), amcl))
    assert settings.options == {"seed": 1, "namespace": ""}
    (note,) = settings.notes
    assert "robot_id under /** is for other nodes" in note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (section("/**", "frist_run: 0.5"), r"/\*\*.frist_run: .*did you mean 'first_run'"),
        (section("/**", "First-Run: 0.5"), "did you mean 'first_run'"),
        (section("robot_node", "colour: red"), "robot_node.colour: is no option"),
        (section("/**", "") + section("robot_nod", "first_run: 0.5"), "did you mean robot_node"),
        (section("/**", "first_run: 50"), "first_run: is 50; give a fraction"),
        (section("/**", "start: maybe"), "start: must be true or false"),
        (section("/**", "robot: "), "robot: is empty"),
        (section("/**", "robot: {name: go2}"), "robot: has keys"),
        (section("/left/**", "seed: 1"), r"no section for our nodes in namespace /, only /left"),
        ("policy: go2_walk\n", "policy: is out of place"),
        ("/**:\n  ros_parameters:\n    seed: 1\n", "two underscores"),
        (section("robot_node", "seed: 1") + section("twin_node", "seed: 2"), "differs from"),
    ],
)
def test_a_mistake_is_refused_with_its_place(write, text, message):
    with pytest.raises(InputError, match=f"params.yaml: .*{message}"):
        read_parameter_file(write(text))


def test_a_flag_wins_over_the_file_even_with_its_default_value(write, monkeypatch):
    needs.module("rclpy")
    plans = []
    monkeypatch.setattr(supervisor, "supervise", lambda plan, **_: plans.append(plan))
    file = write(
        section("/**", f"{ARM}, seed: 4, first_run: 0.5"), section("policy_node", "direct: false")
    )
    result = CliRunner().invoke(app, ["run", "--params-file", file, "--seed", "0"])
    assert not result.exception, result.output
    robot, policy = (each.command for each in plans[0].processes)
    assert {"seed:=0", "first_run:=0.5", "__ns:=/from_file"} <= set(robot)
    assert "direct:=false" in policy
    assert "direct:=false" not in robot


def test_a_command_that_is_given_replaces_the_files_commands(write):
    needs.module("rclpy")
    file = write(section("/**", "policy: go2_walk, robot: go2, commands: missing.csv"))
    stack, _ = plan_run({"command": "0.5,0,0", "namespace": "from_file"}, file)
    assert (stack.command, stack.commands) == ("0.5,0,0", "")


def test_a_file_does_not_turn_a_simulation_into_a_run_on_hardware(write):
    needs.module("rclpy")
    stack, plan = plan_run({}, write(section("/**", f"{ARM}, driver: can")), simulated=True)
    assert stack.driver == "mujoco"
    assert "`driver: can` is unused" in plan.assumptions[0]


def test_a_file_that_is_only_inherited_may_be_for_other_nodes(write):
    needs.module("rclpy")
    given = {"policy": "two_link_wave", "robot": "two_link_arm", "namespace": "from_file"}
    _, plan = plan_run(given, write(section("amcl", "alpha1: 0.2")), file_is_optional=True)
    assert "is for other nodes" in plan.assumptions[0]


def test_a_required_option_is_asked_for(write):
    with pytest.raises(InputError, match="robot: is missing; give --robot or robot:="):
        plan_run({}, write(section("/**", "policy: go2_walk")))
