"""Messages to record, and what a bag holds."""

import contextlib

from mcap.exceptions import EndOfFile
from mcap.records import Message as Record
from mcap.stream_reader import StreamReader

from simreal_deploy.recording.bag_writer import BagChannel, Message

CHANNELS = [
    BagChannel("/mode", "std_msgs/msg/String", latched=True),
    BagChannel("/joint_states", "sensor_msgs/msg/JointState"),
]


def message(number, channel=0, size=8):
    """Logged `number` ms after the epoch."""
    return Message(channel, number * 10**6, number * 10**6, number, bytes(size))


def sequences(folder):
    """The number of each message in a bag, even one that was never closed."""
    found = []
    with next(folder.glob("*.mcap")).open("rb") as file, contextlib.suppress(EndOfFile):
        for record in StreamReader(file).records:
            if isinstance(record, Record):
                found.append(record.sequence)
    return found
