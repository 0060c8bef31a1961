import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from support.bags import CHANNELS, message, sequences
from support.ros_messages import cdr, joint_state, text

from simreal_deploy import InputError
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.reading.bag import Bag


@pytest.fixture
def bag(tmp_path):
    store = get_typestore(Stores.ROS2_HUMBLE)
    types = store.types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](1, 2), "")
    contents = [
        types["std_msgs/msg/String"]("run"),
        types["sensor_msgs/msg/JointState"](header, ["hip"], *np.array([[0.5], [1.5], [2.5]])),
    ]
    writer = BagWriter(tmp_path / "runs/bag", CHANNELS)
    for channel, content in enumerate(contents):
        data = bytes(store.serialize_cdr(content, content.__msgtype__))
        writer.write(Message(channel, 1000 + 500 * channel, 900, 2**32 + 7, data))
        writer.sync()
    writer.close({"dropped_messages": "3"})
    return writer.folder


def test_rosbags_reads_the_bag_with_the_definitions_in_it(bag):
    with AnyReader([bag]) as reader:
        found = {
            (link.topic, time): reader.deserialize(data, link.msgtype)
            for link, time, data in reader.messages()
        }
        assert (reader.message_count, reader.start_time) == (2, 1000)
    assert found["/mode", 1000].data == "run"
    assert found["/joint_states", 1500].velocity.tolist() == [1.5]


def test_mcap_reads_the_bag_by_its_index(bag):
    with (bag / "bag_0.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        assert reader.get_summary().statistics.message_count == 2
        [(schema, channel, found)] = reader.iter_messages(topics=["/joint_states"])
    assert (schema.encoding, channel.message_encoding) == ("ros2msg", "cdr")
    assert (found.log_time, found.publish_time, found.sequence) == (1500, 900, 7)


def test_the_metadata_keeps_notes_and_which_topics_are_latched(bag):
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = [topic["topic_metadata"] for topic in metadata["topics_with_message_count"]]
    offers = [yaml.safe_load(topic["offered_qos_profiles"])[0] for topic in topics]
    assert [offer["durability"] for offer in offers] == [1, 2]
    assert metadata["custom_data"] == {"dropped_messages": "3"}
    assert metadata["duration"] == {"nanoseconds": 500}


def test_an_empty_bag_in_an_empty_folder_is_readable(tmp_path):
    BagWriter(tmp_path, CHANNELS).close({})
    with AnyReader([tmp_path]) as reader:
        assert list(reader.messages()) == []


def test_what_was_synced_is_readable_without_closing(tmp_path):
    writer = BagWriter(tmp_path, CHANNELS)
    writer.write(message(1))
    writer.sync()
    writer.write(message(2))
    assert sequences(tmp_path) == [1]
    writer.abandon()


def test_a_recording_is_never_overwritten(bag):
    before = {path: path.read_bytes() for path in bag.iterdir()}
    for place in (bag, bag / "metadata.yaml"):
        with pytest.raises(InputError, match="never overwritten; name a new folder"):
            BagWriter(place, CHANNELS)
    assert {path: path.read_bytes() for path in bag.iterdir()} == before


def test_a_place_where_no_folder_can_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="record to another folder"):
        BagWriter(tmp_path / "file/bag", CHANNELS)


def test_a_long_recording_splits_into_whole_files_that_repeat_what_is_latched(tmp_path):
    profile = BagChannel("/policy/profile", "std_msgs/msg/String", latched=True, shared=True)
    writer = BagWriter(tmp_path / "bag", [*CHANNELS, profile], file_bytes=1)
    words = [(0, "stand"), (0, "run"), (2, "walk"), (2, "kick")]
    for number, (channel, word) in enumerate(words):
        writer.write(Message(channel, number, number, number, cdr(text(word))))
    for number in (4, 5):
        writer.sync()
        writer.write(Message(1, number, number, number, cdr(joint_state("a", [number]))))
    writer.sync()
    writer.close({})
    files = sorted(writer.folder.glob("*.mcap"))
    assert Bag.open(writer.folder).files == files
    with files[2].open("rb") as file:
        assert make_reader(file, validate_crcs=True).get_summary().statistics.message_count == 4
    with AnyReader([writer.folder]) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count == 12
    for path, expected in ((files[2], words[1:]), (writer.folder, words)):
        found = Bag.open(path).messages(["/mode", "/policy/profile"])
        assert [each.data for _, _, each in found] == [word for _, word in expected]
