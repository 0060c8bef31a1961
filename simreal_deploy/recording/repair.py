"""Copies all that can be read of a bag into a whole one."""

import re
import shutil
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.output import new_folder, require_new
from simreal_deploy.common.progress import Progress
from simreal_deploy.recording.bag_writer import BagChannel, BagWriter, Message
from simreal_deploy.recording.reading.bag import Bag

KEPT = ("bundle", "bundles", "robot", "sim", "twin")
"""The folders that our recorder puts beside the messages."""
_LATCHED = re.compile(r"durability:\s*(1|transient_local)\b")


def repair_bag(bag: Bag, folder: Path, progress: Progress | None = None) -> int:
    """The number of messages in the copy, which is in MCAP whatever the original is in."""
    require_new(folder, folder=True)
    if bag.path.is_dir() and folder.resolve().is_relative_to(bag.path.resolve()):
        raise InputError("is inside the bag; name a folder beside it", file=folder)
    for topic in bag.declared.values():
        if topic.encoding != "cdr":
            problem = f"is encoded as {topic.encoding!r}, not as ROS 2's cdr; use `mcap recover`"
            raise InputError(problem, file=bag.path, field=topic.name)
    with new_folder(folder) as draft:
        return _copy(bag, draft, progress)


def _copy(bag: Bag, folder: Path, progress: Progress | None) -> int:
    channels = [
        BagChannel(
            name,
            topic.message_type,
            latched=bool(_LATCHED.search(topic.qos)),
            shared=name.endswith(("/policy/profile", "/tf_static")),
            definition=bag.definition(name),
        )
        for name, topic in bag.declared.items()
    ]
    places = {channel.topic: place for place, channel in enumerate(channels)}
    writer = BagWriter(folder, channels)
    count = 0
    try:
        for batch in bag.batches(progress, bag.images):
            records = batch.records
            heads = (records.channel, records.log_time, records.publish_time, records.sequence)
            payloads = records.payloads(range(len(records.size)))
            for key, logged, sent, sequence, data in zip(
                *(each.tolist() for each in heads), payloads, strict=True
            ):
                place = places[records.topics[key].name]
                writer.write(Message(place, max(logged, 0), max(sent, 0), sequence, data))
            count += len(payloads)
            writer.sync()
        if not count:
            raise InputError("holds no message that can be read; record again", file=bag.path)
        for name in KEPT if any(topic.endswith("/robot/info") for topic in bag.topics) else ():
            if (bag.folder / name).is_dir():
                shutil.copytree(bag.folder / name, folder / name, symlinks=True)
    except BaseException:
        writer.abandon()
        raise
    damage = "; ".join(bag.damage)
    writer.close(bag.notes | ({"repaired": damage} if damage else {}))
    return count
