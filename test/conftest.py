import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ.pop("SIMREAL_LAN", None)

import hypothesis
import pytest
from support import needs, robots

from simreal_deploy import Robot
from simreal_deploy.common.garbage import collect_rarely

collect_rarely()

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _state_folder(tmp_path_factory):
    """A test's robot passes for a real one, whose heat would be kept in the user's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public policies and logs, which a user's clone does not have."""
    return needs.shared()


@pytest.fixture
def arm(tmp_path):
    """A fixed base, with the joints shoulder and elbow."""
    return robots.write_robot(tmp_path / "arm", robots.ARM)


@pytest.fixture
def walker(tmp_path):
    """A floating base, with the joints left, right and tail."""
    return robots.write_robot(tmp_path / "walker", robots.WALKER)


@pytest.fixture
def biped(tmp_path):
    """A floating base that must balance, with hips, knees and a wrist."""
    return robots.write_robot(tmp_path / "biped", robots.BIPED, guard={"stand_time": 0.1})


@pytest.fixture(scope="session")
def go2():
    return Robot.load("go2")
