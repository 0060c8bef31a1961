import shutil
import sqlite3

import pytest
from mcap.reader import make_reader
from support.ros_messages import cdr, foreign_bag, text

from simreal_deploy import InputError
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.reading.bag import Bag

CHUNKS = [[f"{chunk}.{n}" for n in range(3)] for chunk in range(4)]


@pytest.fixture
def small(tmp_path):
    """A bag's bytes, and where each of its chunks starts and ends."""
    writer = BagWriter(tmp_path / "bag", [BagChannel("/mode", "std_msgs/msg/String")])
    for chunk in CHUNKS:
        for word in chunk:
            writer.write(Message(0, 1, 1, 1, cdr(text(word))))
        writer.sync()
    writer.close({})
    with (tmp_path / "bag/bag_0.mcap").open("rb") as file:
        indexes = make_reader(file).get_summary().chunk_indexes
    spans = [(i.chunk_start_offset, i.chunk_start_offset + i.chunk_length) for i in indexes]
    return (tmp_path / "bag/bag_0.mcap").read_bytes(), spans


def read(path, data):
    path.write_bytes(data)
    bag = Bag.open(path)
    batches = (batch.records for batch in bag.batches())
    payloads = [each for records in batches for each in records.payloads(slice(None))]
    return [each[8:-1].decode(errors="replace") for each in payloads], bag.damage


@pytest.mark.slow
def test_a_bag_cut_at_any_byte_gives_every_complete_chunk(small, tmp_path):
    data, spans = small
    for size in range(len(data)):
        whole = [
            w for chunk, (_, end) in zip(CHUNKS, spans, strict=True) if end <= size for w in chunk
        ]
        if whole:
            words, damage = read(tmp_path / "cut.mcap", data[:size])
            assert words == whole, size
            assert "simreal repair" in damage[0]
        else:
            with pytest.raises(InputError, match="holds no message that can be read"):
                read(tmp_path / "cut.mcap", data[:size])


@pytest.mark.parametrize("flip", [0x01, 0xFF])
@pytest.mark.slow
def test_any_damaged_byte_costs_its_own_chunk_at_most_and_then_is_reported(small, tmp_path, flip):
    data, spans = small
    everything = [word for chunk in CHUNKS for word in chunk]
    for place in range(len(data)):
        harmed = data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :]
        words, damage = read(tmp_path / "harmed.mcap", harmed)
        pairs = zip(CHUNKS, spans, strict=True)
        others = [w for chunk, (start, end) in pairs if not start <= place < end for w in chunk]
        assert words == everything or (words == others and damage), place


def test_the_zeros_that_a_power_cut_leaves_end_the_bag(small, tmp_path):
    data, spans = small
    words, damage = read(tmp_path / "cut.mcap", data[: spans[2][0] + 60] + bytes(100_000))
    assert words == CHUNKS[0] + CHUNKS[1]
    assert f"nothing after byte {spans[2][0]} of" in damage[-1]


def test_a_hole_in_a_bag_without_index_is_stepped_over(small, tmp_path):
    data, spans = small
    holed = data[: spans[1][0] - 5] + b"\x06" * 999 + data[spans[2][0] + 5 : spans[3][1]]
    words, damage = read(tmp_path / "holed.mcap", holed)
    assert words == CHUNKS[0] + CHUNKS[3]
    assert "are damaged, and left out" in damage[-1]


def test_a_missing_file_and_damaged_metadata_are_reported(tmp_path):
    writer = BagWriter(tmp_path, [BagChannel("/mode", "std_msgs/msg/String")], file_bytes=1)
    for number in range(12):
        writer.write(Message(0, number, number, number, cdr(text(str(number)))))
        writer.sync()
    writer.close({})
    next(tmp_path.glob("*_3.mcap")).unlink()
    assert Bag.open(tmp_path).damage == [f"{tmp_path.name}_3.mcap is missing"]
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    bag = Bag.open(tmp_path)
    assert [time for _, time, _ in bag.messages(["/mode"])] == [0, 1, 2, *range(4, 12)]
    assert len(bag.damage) == 2


def test_a_sqlite_bag_that_is_cut_gives_its_start_or_a_message(tmp_path):
    written = [f"{number:0200}" for number in range(300)]
    messages = [("/mode", time, text(word)) for time, word in enumerate(written)]
    data = (foreign_bag(tmp_path / "bag", messages, "SQLITE3") / "bag.db3").read_bytes()
    counts = []
    for size in range(0, len(data), 1024):
        try:
            words, damage = read(tmp_path / "cut.db3", data[:size])
        except InputError as error:
            assert "holds no message that can be read" in str(error)  # noqa: PT017
            continue
        assert words == written[: len(words)], size
        assert damage or words == written
        counts.append(len(words))
    assert max(counts) > 250


def test_a_sqlite_bags_journal_is_applied_to_a_copy(tmp_path):
    folder = foreign_bag(tmp_path / "bag", [("/mode", 1, text("stand"))], "SQLITE3")
    database = sqlite3.connect(folder / "bag.db3", isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    query = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 2, ?)"
    database.execute(query, [cdr(text("run"))])
    crashed = shutil.copytree(folder, tmp_path / "crashed")
    database.close()
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert [m.data for _, _, m in Bag.open(crashed).messages(["/mode"])] == ["stand", "run"]
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before
