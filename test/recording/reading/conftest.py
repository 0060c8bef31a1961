import pytest
from support.ros_messages import foreign_bag

from simreal_deploy.recording.reading.log import LogOptions, read_log


@pytest.fixture
def read_messages(tmp_path):
    """Reads a bag of these messages, each given as its topic, log time and content."""

    def read(messages, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return read_log(foreign_bag(folder, messages), LogOptions(**options))

    return read
