import pytest
from mcap.writer import CompressionType, Writer
from support.long_recording import LATENCY, START, write_long_recording
from support.ros_messages import STORE, cdr, foreign_bag, imu, joint_state, labelled, text, twist

from simreal_deploy import InputError
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.block import Block

JOINT_STATE = "sensor_msgs/msg/JointState"
STATES = [("/joint_states", 1000 + n, joint_state("ab", [n, -n], stamp=n)) for n in range(40)]


def positions(bag):
    return [row for block in bag.blocks(["/joint_states"]) for row in block["position"].tolist()]


def bag_of(folder, payloads, kind=JOINT_STATE):
    writer = BagWriter(folder, [BagChannel("/joint_states", kind)])
    for number, data in enumerate(payloads):
        writer.write(Message(0, number, number, number, data))
    writer.close({})
    return Bag.open(folder)


def test_blocks_hold_what_the_messages_hold(tmp_path):
    bag = Bag.open(write_long_recording(tmp_path, 1.0, 3, namespace="/left"))
    assert (bag.namespace, bag.dropped, bag.find("cmd_vel")) == ("/left", 0, None)
    topics = [bag.find(name) for name in ("joint_states", "imu/data", "odom", "policy/input")]
    states, imus, odoms, inputs = (Block.join(list(bag.blocks([topic]))) for topic in topics)
    last = {topic: message for topic, _, message in bag.messages(topics)}
    state, sensor, odom, record = (last[topic] for topic in topics)
    assert states.names == state.name
    assert states["effort"][-1].tolist() == state.effort.tolist()
    assert (states.log_time - states.stamp == LATENCY).all()
    assert imus["orientation"][-1].tolist() == [getattr(sensor.orientation, k) for k in "wxyz"]
    assert odoms["linear"][-1, 0] == odom.twist.twist.linear.x
    assert odoms["position"][-1, 0] == odom.pose.pose.position.x == 0.499
    assert inputs["data"][-1].tolist() == record.data.tolist()
    assert inputs["command"][-1].tolist() == [0.5, 0, 0]
    assert inputs.stamp[1] == START + 20_000_000
    assert bag.damage == []


def test_messages_of_changing_layout_keep_their_order(tmp_path):
    names = ["ab", "ab", "ba", "ab", "ab"]
    frames = ["", "a longer frame", "", "x", "y"]
    messages = [joint_state(names[n], [n, n], frame=frames[n]) for n in range(5)]
    payloads = [cdr(each, little_endian=n != 3) for n, each in enumerate(messages)]
    blocks = list(bag_of(tmp_path, payloads).blocks(["/joint_states"]))
    assert [block.names for block in blocks] == [["a", "b"], ["b", "a"], ["a", "b"]]
    assert [block["position"][:, 0].tolist() for block in blocks] == [[0, 1], [2], [3, 4]]
    assert blocks[2]["frame_id"].tolist() == [b"x", b"y"]
    assert "velocity" not in blocks[0]


def test_twists_texts_and_an_imu_without_orientation(tmp_path):
    messages = {
        "/cmd_vel": twist([1, 2, 3], [4, 5, 6]),
        "/imu": imu(None, [1, 2, 3], [0, 0, 9]),
        "/mode": text("run"),
        "/plain": labelled({}, [7, 8]),
    }
    bag = Bag.open(foreign_bag(tmp_path / "bag", [(k, 1, v) for k, v in messages.items()]))
    blocks = {block.topic: block for block in bag.blocks(bag.topics)}
    assert blocks["/cmd_vel"]["angular"].tolist() == [[4, 5, 6]]
    assert "orientation" not in blocks["/imu"]
    assert blocks["/mode"].texts["data"] == ["run"]
    assert blocks["/plain"]["data"].tolist() == [[7, 8]]


def test_a_message_that_is_not_of_its_type_is_left_out_and_named(tmp_path):
    good = cdr(joint_state("ab", [1, 2]))
    bag = bag_of(tmp_path, [good, b"", good[:-9], good[:12] + b"\xff" * 30, good])
    assert positions(bag) == [[1, 2], [1, 2]]
    assert len(list(bag.messages(["/joint_states"]))) == 2
    assert bag.damage == [f"/joint_states: messages that are no valid {JOINT_STATE} are left out"]


@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_each_storage_and_compression_reads(tmp_path, storage, compression):
    folder = foreign_bag(tmp_path / "bag", STATES, storage, compression).rename(tmp_path / "a b?#")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    [file] = (path for path in before if path.suffix != ".yaml")
    for bag in (Bag.open(folder), Bag.open(file)):
        assert positions(bag) == [[n, -n] for n in range(40)]
        assert (bag.folder, bag.damage, bag.dropped) == (folder, [], None)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "settings",
    [
        {"compression": CompressionType.LZ4, "chunk_size": 500},
        {"compression": CompressionType.NONE, "enable_crcs": False},
        {"use_chunking": False},
        {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False},
        {"repeat_channels": False, "repeat_schemas": False},
    ],
)
def test_each_way_to_write_mcap_reads(tmp_path, settings):
    writer = Writer(str(tmp_path / "a.mcap"), **settings)
    writer.start("ros2")
    definition = STORE.generate_msgdef(JOINT_STATE, ros_version=2)[0].encode()
    schema = writer.register_schema(JOINT_STATE, "ros2msg", definition)
    channel = writer.register_channel("/joint_states", "cdr", schema)
    writer.add_attachment(0, 0, "notes.txt", "text/plain", b"notes")
    for _, time, message in STATES:
        writer.add_message(channel, time, cdr(message), time)
    writer.finish()
    bag = Bag.open(tmp_path / "a.mcap")
    shares = []
    assert len(list(bag.messages(["/joint_states"], shares.append))) == 40
    assert (bag.damage, shares[-1], sorted(shares)) == ([], 1.0, shares)
    assert bag.count("/joint_states") in (None, 40)


def test_a_type_of_the_users_own_reads_by_its_definition_or_is_refused(tmp_path):
    channels = [
        BagChannel("/a", "my/msg/A", definition="int16 count"),
        BagChannel("/b", "my/msg/B"),
    ]
    writer = BagWriter(tmp_path, channels)
    writer.write(Message(0, 1, 1, 1, b"\0\1\0\0\x07\0"))
    writer.close({})
    bag = Bag.open(tmp_path)
    assert [block["count"].tolist() for block in bag.blocks(["/a"])] == [[7]]
    with pytest.raises(InputError, match="/b: the bag does not define its type 'my/msg/B'"):
        list(bag.messages(["/b"]))


def test_two_robots_in_one_bag_need_a_namespace(tmp_path):
    folder = foreign_bag(tmp_path / "bag", [(f"/{n}/robot/info", 1, text("{}")) for n in "ab"])
    with pytest.raises(InputError, match=r"several robots \(/a, /b\); choose with --namespace"):
        Bag.open(folder)
    assert Bag.open(folder, "b").find("robot/info") == "/b/robot/info"


def test_what_is_no_bag_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.mcap or \.db3 file"):
        Bag.open(tmp_path)
    with pytest.raises(InputError, match="cannot be read"):
        Bag.open(tmp_path / "absent.mcap")
    for name in ("a.mcap", "b.db3"):
        (tmp_path / name).write_text("words " * 100)
        with pytest.raises(InputError, match="holds no message that can be read"):
            Bag.open(tmp_path / name)
    with pytest.raises(InputError, match="files of several bags"):
        Bag.open(tmp_path)
