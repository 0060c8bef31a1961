import pytest

from simreal_deploy.ros.config.network import Release, configure

PROFILE = "FASTDDS_DEFAULT_PROFILES_FILE"
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def configured(environment, middleware="rmw_fastrtps_cpp", release=Release.JAZZY):
    configure(environment, middleware, release)
    return environment


def test_a_simulation_ignores_settings_that_reach_other_hosts():
    environment = configured({RANGE: "SUBNET", "ROS_STATIC_PEERS": "robot.invalid"})
    assert environment[PROFILE].endswith("fastdds_host.xml")
    assert "ROS_STATIC_PEERS" not in environment


@pytest.mark.parametrize(("given", "name"), [({}, "lan"), ({RANGE: "LOCALHOST"}, "host")])
def test_hardware_follows_the_users_range(given, name):
    assert configured({"SIMREAL_LAN": "1", **given})[PROFILE].endswith(f"fastdds_{name}.xml")


def test_a_users_profile_is_kept():
    assert configured({PROFILE: "mine.xml"}) == {PROFILE: "mine.xml", RANGE: "LOCALHOST"}


def test_another_middleware_stays_local_by_the_releases_own_setting():
    assert configured({}, "rmw_cyclonedds_cpp", Release.HUMBLE) == {"ROS_LOCALHOST_ONLY": "1"}


@pytest.mark.parametrize(
    "given", [{}, {"SIMREAL_LAN": "1"}, {"SIMREAL_LAN": "1", RANGE: "LOCALHOST"}]
)
def test_a_child_comes_to_the_same_settings_as_its_parent(given):
    parent = configured(dict(given))
    assert configured(dict(parent)) == parent


def test_a_simulation_does_not_inherit_our_profile_for_the_lan():
    child = configured(configured({"SIMREAL_LAN": "1"}) | {"SIMREAL_LAN": "0"})
    assert child == configured({"SIMREAL_LAN": "0"})
