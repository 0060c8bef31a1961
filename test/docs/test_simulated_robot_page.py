"""The examples of docs/simulated_robot.md hold, and it names all that the class offers."""

import inspect
import re
import subprocess
import sys

import pytest
from support import manual, needs

from simreal_deploy import SimulatedRobot

PAGE = needs.ROOT / "docs/simulated_robot.md"


@pytest.mark.slow
def test_the_examples_run(tmp_path):
    needs.video()
    line = [sys.executable, "-c", "\n".join(manual.blocks(PAGE, "python"))]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")  # nor any traceback at the exit
    assert (tmp_path / "turn.mp4").stat().st_size


def test_every_argument_and_member_is_named():
    members = {name for name in vars(SimulatedRobot) if not name.startswith("_")}
    named = set(re.findall(r"`(\w+)[`(]", PAGE.read_text()))
    assert members | set(inspect.signature(SimulatedRobot).parameters) <= named
