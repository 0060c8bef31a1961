import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support.long_recording import write_long_recording
from typer.testing import CliRunner

from simreal_deploy import InputError, Robot
from simreal_deploy.cli.main import app
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.log import read_log

KEPT = ("bundle/policy.yaml", "twin/world.yaml")


def repair(bag, copy):
    return CliRunner().invoke(app, ["repair", str(bag), "-o", str(copy)], catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def crashed(tmp_path):
    folder = write_long_recording(tmp_path / "bag", 2.0, robot=Robot.load("two_link_arm"))
    (folder / "metadata.yaml").unlink()
    for name in KEPT:
        (folder / name).parent.mkdir()
        (folder / name).write_text("format: 1")
    data = (folder / "bag_0.mcap").read_bytes()
    (folder / "bag_0.mcap").write_bytes(data[: len(data) * 6 // 10])
    return folder


def test_the_copy_is_whole_and_the_original_untouched(crashed, tmp_path):
    before = contents(crashed)
    copy = tmp_path / "copy"
    assert "is cut short" in repair(crashed, copy).output
    assert contents(crashed) == before
    with AnyReader([copy]) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count == 2207
    np.testing.assert_equal(read_log(copy).columns, read_log(crashed).columns)
    assert Robot.load(copy / "robot").joint_names == read_log(copy).joint_names
    assert [(copy / name).read_text() for name in KEPT] == ["format: 1"] * 2
    bag = Bag.open(copy)
    assert "durability: 1" in bag.declared["/mode"].qos
    assert [text[:15] for text in bag.damage] == ["it was repaired"]


def test_the_copy_goes_to_a_new_place_outside_the_bag(crashed):
    before = contents(crashed)
    for place, problem in ((crashed, "exists already"), (crashed / "copy", "is inside the bag")):
        with pytest.raises(InputError, match=problem):
            repair(crashed, place)
    assert contents(crashed) == before
