"""The examples of docs/simulated_robot.md hold, and it names all that the class offers."""

import inspect
import re

import pytest
from support import manual, needs

from simreal_deploy import SimulatedRobot

PAGE = needs.ROOT / "docs/simulated_robot.md"


@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch):
    needs.video()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(manual.blocks(PAGE, "python")), {})
    assert (tmp_path / "turn.mp4").stat().st_size


def test_every_argument_and_member_is_named():
    members = {name for name in vars(SimulatedRobot) if not name.startswith("_")}
    named = set(re.findall(r"`(\w+)[`(]", PAGE.read_text()))
    assert members | set(inspect.signature(SimulatedRobot).parameters) <= named
