import pytest
from support import needs
from support.stack import SIMREAL, Run


@pytest.fixture
def start(tmp_path, request):
    """Starts `simreal run`, or with `program` another command, and ends it after the test."""
    assert request.node.get_closest_marker("realtime"), "mark this test `realtime`"
    needs.module("rclpy")
    runs = []

    def start(*words, program=(*SIMREAL, "run"), **options):
        runs.append(Run([*program, *words], tmp_path, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.close()
