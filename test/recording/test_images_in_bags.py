"""Images must cost nothing to a reader that does not want them, and nothing to the other topics."""

import threading

import pytest
from mcap.reader import make_reader

from simreal_deploy import Bag
from simreal_deploy.common import unpack_limit
from simreal_deploy.recording import mcap_writer
from simreal_deploy.recording import recorder as recorder_module
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.recorder import Recorder
from simreal_deploy.recording.repair import repair_bag

CHANNELS = [BagChannel("/mode", "std_msgs/msg/String"), BagChannel("/eye", "sensor_msgs/msg/Image")]
BLANK = bytes(200_000)


def write(folder, rounds):
    writer = BagWriter(folder, CHANNELS)
    for time in range(rounds):
        writer.write(Message(0, time, time, 0, b"state"))
        writer.write(Message(1, time, time, 0, BLANK))
        writer.sync()
    writer.close({})
    return Bag.open(folder)


def counts(bag, images=()):
    batches = [batch.records for batch in bag.batches(images=images)]
    names = [each.topics[key].name for each in batches for key in each.channel.tolist()]
    return {name: names.count(name) for name in names}


def test_chunks_of_images_are_unpacked_only_on_demand(tmp_path):
    bag = write(tmp_path / "bag", 5)
    assert counts(bag) == {"/mode": 5, "/eye": 1}  # the first chunk has the declarations too
    assert counts(bag, ["/eye"]) == {"/mode": 5, "/eye": 5}
    assert repair_bag(bag, tmp_path / "copy") == 10
    assert not bag.damage


def test_flat_images_do_not_make_our_own_bag_a_bomb(tmp_path, monkeypatch):
    for module in (unpack_limit, mcap_writer):
        monkeypatch.setattr(module, "ALWAYS_ALLOWED", 1 << 20)
    bag = write(tmp_path / "bag", 40)
    assert counts(bag, ["/eye"])["/eye"] == 40
    assert bag.files[0].stat().st_size < 2 * len(BLANK)
    with bag.files[0].open("rb") as file:
        assert sum(1 for _ in make_reader(file, validate_crcs=True).iter_messages()) == 80


@pytest.mark.parametrize("closed", [True, False])
def test_a_late_channel_is_found_even_without_an_index(tmp_path, closed):
    writer = BagWriter(tmp_path / "bag", CHANNELS[:1])
    writer.write(Message(0, 1, 1, 0, b"state"))
    writer.add_channels(CHANNELS[1:])
    writer.sync()
    writer.write(Message(1, 2, 2, 0, BLANK))
    writer.sync()
    if closed:
        writer.close({})
    else:
        writer.abandon()
    bag = Bag.open(tmp_path / "bag")
    assert counts(bag, bag.images) == {"/mode": 1, "/eye": 1}


def test_behind_a_slow_disk_images_are_dropped_and_states_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_IMAGE_BYTES", 3 * len(BLANK))
    writer = BagWriter(tmp_path / "bag", CHANNELS)
    disk = threading.Event()
    monkeypatch.setattr(writer, "make_room", lambda _: disk.wait())
    recorder = Recorder(writer)
    for time in range(10):
        recorder.add_counted(Message(0, time, time, 0, b"state"))
        recorder.add_counted(Message(1, time, time, 0, BLANK))
    disk.set()
    recorder.close()
    bag = Bag.open(tmp_path / "bag")
    assert counts(bag, bag.images) == {"/mode": 10, "/eye": 3}
    assert (recorder.lost, bag.dropped) == ([0, 7], 7)
