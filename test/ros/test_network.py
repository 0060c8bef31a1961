import re
import subprocess
import sys

import pytest
from support import needs

from simreal_deploy import InputError
from simreal_deploy.ros.config import network
from simreal_deploy.ros.config.network import Release, configure, describe_reach
from simreal_deploy.ros.stack import Stack

PROFILE = "FASTDDS_DEFAULT_PROFILES_FILE"
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
URI = "CYCLONEDDS_URI"
CYCLONE = "rmw_cyclonedds_cpp"


def configured(environment, middleware="rmw_fastrtps_cpp", release=Release.JAZZY):
    configure(environment, middleware, release)
    return environment


@pytest.mark.parametrize("reach", ["SUBNET", "OFF"])  # Humble does not know OFF
def test_settings_that_reach_other_hosts_are_dropped(reach):
    peers = dict.fromkeys(["ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE"], "peer")
    environment = configured({RANGE: reach, **peers}, release=Release.HUMBLE)
    assert environment[PROFILE].endswith("fastdds_host.xml")
    assert not peers.keys() & environment.keys()


@pytest.mark.parametrize(("given", "name"), [({}, "lan"), ({RANGE: "LOCALHOST"}, "host")])
def test_with_lan_the_users_range_applies(given, name):
    assert configured({"SIMREAL_LAN": "1", **given})[PROFILE].endswith(f"fastdds_{name}.xml")


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({PROFILE: "mine.xml"}, PROFILE),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}, "FASTRTPS_DEFAULT_PROFILES_FILE"),
        ({"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}, "RMW_IMPLEMENTATION"),
        ({"RMW_IMPLEMENTATION": "rmw_connextdds"}, "RMW_IMPLEMENTATION"),
    ],
)
def test_what_cannot_be_confined_needs_lan_and_is_then_left_alone(given, field):
    middleware = given.get("RMW_IMPLEMENTATION", "rmw_fastrtps_cpp")
    with pytest.raises(InputError, match=f"{field}: .*--lan"):
        describe_reach(given, "", hardware=False)
    with pytest.raises(InputError, match=f"{field}: .*--lan"):
        configured(dict(given), middleware)
    opened = {"SIMREAL_LAN": "1", **given}
    assert configured(dict(opened), middleware) == opened


@pytest.mark.parametrize("middleware", ["rmw_fastrtps_cpp", CYCLONE])
@pytest.mark.parametrize(
    "given", [{}, {"SIMREAL_LAN": "1"}, {"SIMREAL_LAN": "1", RANGE: "LOCALHOST"}]
)
def test_a_child_comes_to_the_same_settings_as_its_parent(given, middleware):
    parent = configured(dict(given), middleware)
    assert configured(dict(parent), middleware) == parent


def test_a_simulation_does_not_inherit_our_profile_for_the_lan():
    child = configured(configured({"SIMREAL_LAN": "1"}) | {"SIMREAL_LAN": "0"})
    assert child == configured({"SIMREAL_LAN": "0"})


@pytest.mark.parametrize("given", [{}, {URI: "file:///mine.xml"}])
def test_a_driver_gets_the_users_cyclone_uri_back(given):
    environment = dict(given)
    with network.configured(environment, CYCLONE, Release.HUMBLE):
        assert environment[URI].endswith("cyclonedds_host.xml")
    assert environment.get(URI) == given.get(URI)


def given_to_cyclone(environment, release):
    """rmw_cyclonedds puts its own settings ahead of the URI (`check_create_domain`)."""
    if environment.get("ROS_LOCALHOST_ONLY") == "1" and release is Release.HUMBLE:
        interface = '<Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
        return f"<General>{interface}</General>,{environment[URI]}"
    if environment.get(RANGE) == "LOCALHOST" and release is not Release.HUMBLE:
        peers = '<Discovery><Peers><Peer address="localhost"/></Peers></Discovery>'
        return f"{peers},{environment[URI]}"
    return environment[URI]


def test_cyclone_gets_the_loopback_alone_whatever_the_users_uri(tmp_path):
    needs.module("cyclonedds")
    # Nothing could leave even if these were used: the interface is lo, and so is the peer.
    general = '<General><Interfaces><NetworkInterface name="lo" multicast="true"/></Interfaces>'
    general += "<AllowMulticast>true</AllowMulticast></General>"
    peers = '<Discovery><Peers><Peer Address="127.0.0.9"/></Peers></Discovery>'
    inline = f"<CycloneDDS><Domain>{general}{peers}</Domain></CycloneDDS>"
    (file := tmp_path / "mine.xml").write_text(inline)
    local = {"ROS_LOCALHOST_ONLY": "1", RANGE: "LOCALHOST"}
    (config,) = {
        given_to_cyclone(configured({URI: uri, **more}, CYCLONE, release), release)
        for uri in ("", inline, str(file), f"file://{file},{peers}")
        for more in ({}, local)
        for release in Release
    }
    log = tmp_path / "cyclone.log"
    config += f",<Tracing><Category>config</Category><OutputFile>{log}</OutputFile></Tracing>"
    start = "import sys, cyclonedds.domain; cyclonedds.domain.Domain(19, sys.argv[1])"
    subprocess.run([sys.executable, "-c", start, config], check=True)
    said = log.read_text()
    assert re.findall(r"selected interfaces: (\S+) \([^)]*\)$", said, re.MULTILINE) == ["lo"]
    assert "General/AllowMulticast/#text: false" in said
    assert re.findall(r"Peer\[@Address\]: (\S+)", said) == ["127.0.0.1"]


def test_the_user_is_told_which_settings_go_unused():
    given = {"RMW_IMPLEMENTATION": CYCLONE, URI: "mine.xml"}
    (note,) = describe_reach(given, "", hardware=False)
    assert "do without your CYCLONEDDS_URI" in note
    assert describe_reach({}, "", hardware=False) == []


@pytest.mark.parametrize(
    ("options", "lan", "said"),
    [
        ({}, "0", "ROS stays on this host"),
        ({"lan": True}, "1", "open to the network, since --lan"),
        ({"odometry": True}, "1", "since the driver reads /slam/odom"),
        ({"odometry": True, "emulate": True}, "0", None),
    ],
)
def test_hardware_stays_on_the_host_unless_asked_or_read_over_ros(tmp_path, options, lan, said):
    needs.module("rclpy")
    needs.module("cyclonedds")
    options = dict(options)
    text = (needs.ROOT / "config/robots/go2.yaml").read_text()
    (robot := tmp_path / "robot.yaml").write_text(
        text + ("\nodom: {topic: /slam/odom}\n" if options.pop("odometry", False) else "")
    )
    given = {"policy": "go2_walk", "robot": str(robot), "driver": "unitree", "namespace": "reach"}
    plan = Stack(**given, **options).plan()
    assert {each.environment["SIMREAL_LAN"] for each in plan.processes} == {lan}
    notes = [text for text in plan.assumptions if text.startswith("ROS ")]
    assert [said in text for text in notes] == ([True] if said else [])
