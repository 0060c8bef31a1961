"""Compares our bag readers with `mcap` and `rosbags`: CPU time, and what survives damage.

Every ratio is taken within one run, on a synthetic recording of a 29-joint robot.
"""

import argparse
import contextlib
import math
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from mcap.reader import NonSeekingReader
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore

from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.log import stream_log

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.long_recording import write_long_recording

REPEATS = 3
TYPES = get_typestore(Stores.ROS2_JAZZY)


# Each reader yields how many messages it has just read, and checks CRCs if it can.
def ours_raw(folder):
    for batch in Bag.open(folder).batches():
        yield len(batch.records.size)


def mcap_raw(folder):
    """The streaming reader, which needs no index and so is the one that can read a cut file."""
    with data_file(folder).open("rb") as file:
        for _ in NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False):
            yield 1


def rosbags_raw(folder):
    with Reader(folder) as reader:
        for _ in reader.messages():
            yield 1


def numeric(topics):
    return [topic for topic in topics if topic != "/diagnostics"]


def ours_decoded(folder):
    bag = Bag.open(folder)
    yield from map(len, bag.blocks(numeric(bag.topics)))


def only_cdr_by_rosbags(folder):
    """Our container reader with rosbags' decoder, which shows what our own decoder adds."""
    bag = Bag.open(folder)
    for _ in bag.messages(numeric(bag.topics)):
        yield 1


def rosbags_decoded(folder):
    with Reader(folder) as reader:
        wanted = [each for each in reader.connections if numeric([each.topic])]
        for connection, _, data in reader.messages(wanted):
            TYPES.deserialize_cdr(data, connection.msgtype)
            yield 1


def data_file(folder):
    (file,) = (path for path in folder.iterdir() if path.suffix in (".mcap", ".db3"))
    return file


def as_sqlite(source, folder):
    with Reader(source) as reader, Writer(folder, version=8) as writer:
        copies = {
            each.id: writer.add_connection(each.topic, each.msgtype, typestore=TYPES)
            for each in reader.connections
        }
        for connection, stamp, data in reader.messages():
            writer.write(copies[connection.id], stamp, data)


def compare_speed(task, folder, readers):
    """The least CPU time of each reader, which take turns. The first reader is the reference."""
    times = dict.fromkeys(readers, math.inf)
    counts = set()
    for _ in range(REPEATS):
        for name, read in readers.items():
            start = time.process_time()
            counts.add(sum(read(folder)))
            times[name] = min(times[name], time.process_time() - start)
    if len(counts) != 1:
        sys.exit(f"{task}: the readers disagree on the number of messages: {sorted(counts)}")
    reference = next(iter(times.values()))
    cells = (f"{name} {cpu:.2f} s ({cpu / reference:.1f}x)" for name, cpu in times.items())
    print(f"{task}, {counts.pop()} messages: {', '.join(cells)}", flush=True)


def cut(content):
    return content[: len(content) * 6 // 10]


def overwritten(content):
    start = len(content) * 3 // 10
    return content[:start] + bytes(4096) + content[start + 4096 :]


def compare_recovery(kind, folder, readers):
    """The fraction of the messages that each reader gives before it ends or raises."""
    total = sum(ours_raw(folder))
    for label, damage in (("cut at 60%", cut), ("4 KiB zeroed at 30%", overwritten)):
        copy = shutil.copytree(folder, folder.with_name("damaged"))
        data_file(copy).write_bytes(damage(data_file(copy).read_bytes()))
        cells = []
        for name, read in readers.items():
            count = 0
            with contextlib.suppress(Exception):  # each library has errors of its own
                for some in read(copy):
                    count += some
            cells.append(f"{name} {count / total:.1%}")
        print(f"{kind}, {label}: {', '.join(cells)}", flush=True)
        shutil.rmtree(copy)


def compare(seconds):
    with tempfile.TemporaryDirectory() as scratch:
        mcap = Path(scratch, "mcap")
        sqlite = Path(scratch, "sqlite")
        write_long_recording(mcap, seconds)
        as_sqlite(mcap, sqlite)
        of_mcap = {"ours": ours_raw, "mcap": mcap_raw, "rosbags": rosbags_raw}
        of_sqlite = {"ours": ours_raw, "rosbags": rosbags_raw}
        decoders = {
            "ours": ours_decoded,
            "rosbags' CDR alone": only_cdr_by_rosbags,
            "rosbags": rosbags_decoded,
        }
        compare_speed("MCAP, not decoded", mcap, of_mcap)
        compare_speed("MCAP, decoded", mcap, decoders)
        compare_speed("sqlite3, not decoded", sqlite, of_sqlite)
        compare_recovery("MCAP", mcap, of_mcap)
        compare_recovery("sqlite3", sqlite, of_sqlite)


def time_table(folder):
    start = time.process_time()
    rows = sum(map(len, stream_log(folder)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{rows} rows in {time.process_time() - start:.1f} s of CPU, peak {peak} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60.0, help="the recording's length")
    parser.add_argument(
        "--table",
        type=Path,
        metavar="FOLDER",
        help="instead, time this bag's conversion to a table; it is written first if absent",
    )
    options = parser.parse_args()
    if not options.table:
        compare(options.seconds)
        return
    if not options.table.exists():
        write_long_recording(options.table, options.seconds)
    time_table(options.table)


if __name__ == "__main__":
    main()
