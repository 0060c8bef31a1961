import contextlib

import psutil
import pytest
from support import bench, needs
from support.bundles import write_bundle
from support.stack import Operator, new_domain, read_bag

launch_pytest = pytest.importorskip("launch_pytest", reason="launch_pytest comes only with ROS 2")

from launch import LaunchDescription  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402
from launch.launch_description_sources import PythonLaunchDescriptionSource  # noqa: E402

from simreal_deploy.ros import launch_description, shutdown  # noqa: E402
from simreal_deploy.ros.config.option import declarations  # noqa: E402
from simreal_deploy.ros.config.run_options import RunOptions  # noqa: E402
from simreal_deploy.ros.launch_description import describe  # noqa: E402


def test_every_run_option_is_a_launch_argument():
    arguments = describe(driver=None).get_launch_arguments()
    assert [each.name for each in arguments] == ["params_file", *declarations(RunOptions)]
    required = [each.name for each in arguments if "Required" in each.description]
    assert required == ["policy", "robot", "driver"]


def including(name, **arguments):
    source = PythonLaunchDescriptionSource(str(needs.ROOT / "launch" / name))
    pairs = [(key, str(value)) for key, value in arguments.items()]
    include = IncludeLaunchDescription(source, launch_arguments=pairs)
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@pytest.fixture
def domain(monkeypatch):
    number = new_domain()
    monkeypatch.setenv("ROS_DOMAIN_ID", str(number))
    return number


@launch_pytest.fixture
def simulation(domain, tmp_path):
    arguments = {"policy": "two_link_wave", "robot": "two_link_arm", "namespace": "sim_one"}
    arguments |= {"twin": "true", "follow_twin": "true", "twin_leash": 0.3, "lockstep": "true"}
    return including("sim.launch.py", **arguments, start="true", record=tmp_path / "bag")


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.launch(fixture=simulation)
def test_the_simulation_runs_and_leaves_a_recording(domain, tmp_path):
    with contextlib.closing(Operator(domain, "sim_one")) as operator:
        actions = operator.listen("ACTION")
        operator.wait(lambda: len(actions) > 25)
    yield  # launch shuts down here
    assert read_bag(tmp_path / "bag", "/sim_one/mode")[-1].data == "passive"
    assert read_bag(tmp_path / "bag", "/sim_one/twin/joints")
    assert len(read_bag(tmp_path / "bag", "/sim_one/twin/followed")) > 25


@launch_pytest.fixture
def walking(domain, tmp_path):
    arguments = {"policy": "go2_walk", "robot": "go2", "command": "1,0,0", "max_tilt": 0.35}
    arguments |= {"start": "true", "lockstep": "true", "record": tmp_path / "bag"}
    return including("sim.launch.py", **arguments, sigterm_timeout=0.01, sigkill_timeout=0.01)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.launch(fixture=walking)
def test_the_timeouts_of_launch_do_not_cut_a_stop_short(domain, tmp_path):
    with contextlib.closing(Operator(domain)) as operator:
        truth = operator.listen("GROUND_TRUTH")
        operator.wait(lambda: truth and truth[-1].twist.twist.linear.x > 0.8)
    yield
    bag = tmp_path / "bag"
    assert [each.data for each in read_bag(bag, "/mode")][-3:] == ["run", "stopping", "passive"]
    assert read_bag(bag, "/sim/ground_truth")[-1].pose.pose.position.z < 0.15


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.launch(fixture=walking)
def test_a_hung_robot_node_is_killed_alone_and_the_policy_sees_the_stop_out(
    domain, tmp_path, monkeypatch
):
    monkeypatch.setattr(shutdown, "SHUTDOWN_TIMEOUT", 3.0)
    failures = []  # taken here, since launch_pytest accepts no exit status but 0
    monkeypatch.setattr(launch_description, "_report_failure", lambda _, x: failures.append(x))
    with contextlib.closing(Operator(domain)) as operator:
        operator.reach("run")
    children = psutil.Process().children()
    next(each for each in children if "robot_node" in " ".join(each.cmdline())).suspend()
    yield
    assert failures == ["robot_node ended with status -9"]
    assert not any(read_bag(tmp_path / "bag", "/policy/input")[-1].data[-8:-5])  # it had halted
    assert read_bag(tmp_path / "bag", "/sim/ground_truth")[-1].pose.pose.position.z < 0.15


@pytest.fixture
def robot(tmp_path):
    return bench.write_arm(tmp_path / "arm", safe_state="damping")


@launch_pytest.fixture
def hardware(domain, robot, tmp_path, monkeypatch):
    for name, value in bench.install(tmp_path / "site").items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(tmp_path / "site")
    bundle = write_bundle(tmp_path / "bundle", robot, rate=5)
    return including("robot.launch.py", policy=bundle, robot=robot.path, driver="bench")


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.launch(fixture=hardware)
def test_hardware_waits_for_an_operator_and_ends_in_the_safe_state(domain, robot):
    with contextlib.closing(Operator(domain)) as operator:
        operator.reach("passive")
        operator.call_when_ready("stand")
        operator.call_when_ready("start")
        assert bench.last_command(robot).kp.all()
    yield
    assert not bench.last_command(robot).kp.any()
