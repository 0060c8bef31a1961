import sys

import pytest
from support.guards import profile
from support.robots import ARM, write_robot

from simreal_deploy import InputError
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.registry import make_driver, require_signals, require_simulator

MODULE = """
from simreal_deploy import Driver, InputError

class Acme(Driver):
    inputs = {"scan": 4}

    def __init__(self, robot, settings):
        super().__init__(robot, settings)
        if settings.get("baud") == 0:
            raise InputError("must be positive", field="baud")

    def read(self, state):
        return False

    def write(self, command):
        pass
"""
ENTRY_POINTS = """
[simreal_deploy.drivers]
acme = acme_driver:Acme
unloadable = acme_missing:Acme
no_driver = acme_driver:InputError
mujoco = acme_driver:Acme
"""
LIMITS = {".*": {"max_torque": 3, "max_speed": 2}}


@pytest.fixture(autouse=True)
def other_package(tmp_path, monkeypatch):
    info = tmp_path / "site/acme_driver-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-driver\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "acme_driver.py").write_text(MODULE)
    monkeypatch.syspath_prepend(info.parent)
    yield
    sys.modules.pop("acme_driver", None)


@pytest.fixture
def acme(tmp_path):
    robot = write_robot(tmp_path, ARM, joints=LIMITS, drivers={"acme": {"baud": 9600}})
    return make_driver("acme", robot)


def test_another_package_adds_a_driver_which_gets_its_settings(acme):
    assert (type(acme).__name__, acme.settings, acme.period) == ("Acme", {"baud": 9600}, 0.002)


def test_a_file_is_a_driver_too_with_its_settings_under_its_stem(tmp_path):
    robot = write_robot(tmp_path, ARM, joints=LIMITS, drivers={"my-arm": {"baud": 9600}})
    (tmp_path / "my-arm.py").write_text(f"{MODULE}\nclass Later(Acme): pass")
    driver = make_driver(str(tmp_path / "my-arm.py"), robot)
    assert (type(driver).__name__, driver.settings) == ("Later", {"baud": 9600})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is no Python file; check the driver's path"),
        ("\nimport acme_missing", r"ModuleNotFoundError at .*own\.py:2: .*; fix the driver"),
        ("from acme_driver import Acme", "defines 0 subclasses"),
        (f"{MODULE}\nclass Other(Driver): pass", "defines 2 subclasses"),
        (MODULE.replace("def write", "def send"), "Acme lacks write"),
    ],
    ids=range(5),
)
def test_a_file_without_one_whole_driver_is_refused(arm, tmp_path, text, message):
    if text:
        (tmp_path / "own.py").write_text(text)
    with pytest.raises(InputError, match=rf"own\.py: {message}"):
        make_driver(str(tmp_path / "own.py"), arm)


def test_no_package_can_take_the_simulators_name(arm):
    assert type(make_driver("mujoco", arm)) is MujocoDriver


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("acne", "unknown driver 'acne' .did you mean 'acme'.*mujoco"),
        ("unloadable", "cannot be loaded .No module named 'acme_missing'.; install"),
        ("no_driver", "must be a subclass of simreal_deploy.Driver"),
    ],
)
def test_a_driver_that_cannot_be_had_is_refused(arm, name, message):
    with pytest.raises(InputError, match=message):
        make_driver(name, arm)


def test_a_wrong_setting_is_located_in_the_robot_file(tmp_path):
    robot = write_robot(tmp_path, ARM, joints=LIMITS, drivers={"acme": {"baud": 0}})
    with pytest.raises(InputError, match=r"robot.yaml: drivers.acme.baud: must be positive"):
        make_driver("acme", robot)


@pytest.mark.parametrize(
    ("joints", "message"),
    [
        ({".*": {"max_speed": 2}}, "max_torque for every joint; add one for shoulder, elbow"),
        ({".*": {"max_torque": 3}, "shoulder": {"max_speed": 2}}, "max_speed .* one for elbow"),
    ],
)
def test_hardware_needs_limits_that_the_robot_file_states(tmp_path, joints, message):
    with pytest.raises(InputError, match=f"robot.yaml: joints: hardware needs a {message}"):
        make_driver("acme", write_robot(tmp_path, ARM, joints=joints))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"needs": ["joint_pos", "base_lin_vel"]}, "reads base_lin_vel, which this driver cannot"),
        ({"inputs": {"scan": 5}}, r"reads scan \(5 values\)"),
        ({"inputs": {"depth": 4}}, r"reads depth \(4 values\)"),
        ({"period": 0.001}, "is 1000 Hz, above the servo loop's 500 Hz"),
    ],
)
def test_a_policy_is_refused_once_it_needs_what_the_driver_lacks(acme, change, message):
    fitting = profile(acme.robot, needs=["joint_pos"], inputs={"scan": 4})
    require_signals(acme, fitting)
    with pytest.raises(InputError, match=message):
        require_signals(acme, fitting.model_copy(update=change))


@pytest.mark.parametrize("option", ["start", "lockstep"])
def test_start_and_lockstep_are_for_simulation_only(acme, option):
    options = {"start": False, "lockstep": False}
    require_simulator(acme, **options)
    options[option] = True
    require_simulator(make_driver("mujoco", acme.robot), **options)
    with pytest.raises(InputError, match=f"{option}: is for simulation"):
        require_simulator(acme, **options)
