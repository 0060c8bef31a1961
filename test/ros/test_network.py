import pytest

from simreal_deploy.ros.network import Release, configure

PROFILE, RANGE = "FASTDDS_DEFAULT_PROFILES_FILE", "ROS_AUTOMATIC_DISCOVERY_RANGE"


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
