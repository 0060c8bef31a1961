import json
import os
import subprocess
import sys
import threading
import time

import pytest
import yaml
from mcap.reader import make_reader
from support.bags import CHANNELS, message, sequences
from support.needs import ROOT

from simreal_deploy.recording import recorder as module
from simreal_deploy.recording.bag_writer import BagWriter
from simreal_deploy.recording.recorder import Recorder

START = """
import json, os, resource, signal, sys, time
from pathlib import Path
from support.bags import CHANNELS, message
from simreal_deploy.recording.bag_writer import BagWriter
from simreal_deploy.recording.recorder import Recorder

recorder = Recorder(BagWriter(Path(sys.argv[1]), CHANNELS))
"""
KILLED = """
for number in range(1, 151):
    recorder.add(message(number))
    time.sleep(0.01)
os.kill(os.getpid(), signal.SIGKILL)
"""
# The kernel refuses to let the file grow, as it does on a full disk.
OUT_OF_ROOM = """
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
recorder.add(message(1))
while not recorder.written:
    time.sleep(0.01)
recorder.add(message(2)._replace(data=os.urandom(100_000)))
while not recorder.failure:
    time.sleep(0.01)
recorder.add(message(3))
recorder.close()
print(json.dumps([recorder.written, recorder.dropped, recorder.failure]))
"""


def record_in_a_process(script, folder):
    paths = filter(None, [str(ROOT / "test"), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-c", START + script, str(folder)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


def notes(folder):
    metadata = yaml.safe_load((folder / "metadata.yaml").read_text())
    return metadata["rosbag2_bagfile_information"]["custom_data"]


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def writer(tmp_path):
    return BagWriter(tmp_path, CHANNELS)


def test_all_that_was_added_is_written_by_close(writer):
    recorder = Recorder(writer)
    for number in range(1, 101):
        recorder.add(message(number))
    recorder.close()
    assert sequences(writer.folder) == list(range(1, 101))
    assert (recorder.written, recorder.dropped, recorder.failure) == (100, 0, "")


def test_gaps_are_counted_by_topic_and_a_restarted_publisher_is_none(writer):
    recorder = Recorder(writer)
    for channel, number in [(0, 50), (1, 1), (0, 53), (1, 2), (0, 1), (0, 2), (1, 0), (1, 4)]:
        recorder.add(message(number, channel))
    recorder.close()
    assert (recorder.written, recorder.dropped) == (8, 2 + 1)
    assert notes(writer.folder)["dropped_messages"] == "3"


def test_a_stalled_disk_holds_nobody_up_and_the_overflow_is_counted(writer, monkeypatch):
    stalled = threading.Event()
    resumed = threading.Event()
    monkeypatch.setattr(module, "MAX_QUEUE", 5)
    monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), resumed.wait(30)))
    recorder = Recorder(writer)
    assert stalled.wait(30)
    for number in range(1, 9):
        recorder.add(message(number))
    assert (recorder.written, recorder.dropped) == (0, 3)
    resumed.set()
    recorder.close()
    assert sequences(writer.folder) == [1, 2, 3, 4, 5]


def test_a_nearly_full_disk_ends_the_bag_in_good_order(writer, monkeypatch):
    monkeypatch.setattr(module, "SYNC_PERIOD", 60)
    monkeypatch.setattr(module, "RESERVE", 2**63)
    recorder = Recorder(writer)
    recorder.add(message(1))
    recorder.add(message(2))
    recorder.close()
    assert (recorder.written, recorder.dropped) == (0, 2)
    assert notes(writer.folder) == {"dropped_messages": "2", "ended_early": "the disk is full"}


def test_a_write_that_fails_is_reported_and_not_raised(tmp_path):
    result = record_in_a_process(OUT_OF_ROOM, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    written, dropped, failure = json.loads(result.stdout)
    assert (written, dropped) == (1, 2)
    assert failure.startswith("cannot write (")


def test_a_message_that_cannot_be_encoded_is_reported(writer):
    recorder = Recorder(writer)
    recorder.add(message(1)._replace(publish_time=-1))
    wait_for(lambda: recorder.failure)
    recorder.close()
    assert (recorder.written, recorder.dropped) == (0, 1)


@pytest.mark.realtime
def test_a_kill_loses_at_most_a_second(tmp_path):
    assert record_in_a_process(KILLED, tmp_path).returncode == -9
    found = sequences(tmp_path)
    assert len(found) >= 150 - 100
    assert found == list(range(1, len(found) + 1))


def test_a_message_that_came_late_stays_before_those_sent_after_it(tmp_path):
    recorder = Recorder(BagWriter(tmp_path / "bag", CHANNELS))
    for number, second in enumerate([100, 103, 101, 102, 104], 1):
        recorder.add(message(number)._replace(log_time=second * 10**9))
    recorder.close()
    with next((tmp_path / "bag").glob("*.mcap")).open("rb") as file:
        by_time = make_reader(file).iter_messages(log_time_order=True)
        assert [record.sequence for *_, record in by_time] == [1, 2, 3, 4, 5]
