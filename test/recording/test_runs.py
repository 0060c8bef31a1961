import os
import shutil
import time

import pytest
from rosbags.highlevel import AnyReader
from support.bags import CHANNELS, message

from simreal_deploy import Bag, InputError
from simreal_deploy.recording import folder as folder_module
from simreal_deploy.recording.bag_writer import BagWriter
from simreal_deploy.recording.runs import KEEP_FREE, MARKER, Run
from simreal_deploy.ros.config.recording import check_recording
from simreal_deploy.ros.config.run_options import RunOptions

CAP = 1_000_000
PIECE = 20_000


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def finished(parent, filled):
    run = Run(parent, CAP)
    (run.folder / f"{run.folder.name}_0.mcap").write_bytes(bytes(filled))
    run.close()
    return run.folder


def begun(parent):
    run = Run.begin(parent, CAP, 0)
    return run, BagWriter(run, CHANNELS, run.file_bytes)


def write(writer, number):
    writer.make_room(PIECE)
    writer.write(message(number, 1)._replace(data=os.urandom(PIECE)))
    writer.sync()


def small_disk(monkeypatch, folder, total):
    usage = shutil.disk_usage(folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=total - size(folder)))


def options(**values):
    return RunOptions(policy="", robot="", **values)


def test_the_oldest_go_first_though_the_clock_repeats_and_goes_back(tmp_path, monkeypatch):
    moments = map(time.gmtime, [2e9, 0, 0, 0])
    monkeypatch.setattr(time, "gmtime", lambda: next(moments))
    folders = [finished(tmp_path, 300_000) for _ in range(3)]
    assert folders[1].name == "000002_1970-01-01T00-00-00Z"
    run = Run.begin(tmp_path, CAP, 300_000)
    run.close()
    assert sorted(tmp_path.iterdir()) == [*folders[1:], run.folder]


def test_only_what_a_recorder_has_written_there_is_deleted(tmp_path):
    parent = tmp_path / "runs"
    annotated, renamed, unmarked, moved = (finished(parent, CAP) for _ in range(4))
    (annotated / "report.html").write_text("mine")
    renamed = renamed.rename(parent / f"{renamed.name}_the_fall")
    (unmarked / MARKER).unlink()
    elsewhere = moved.rename(tmp_path / moved.name)
    moved.symlink_to(elsewhere)
    Run.begin(parent, CAP, CAP).close()
    assert [path.name for path in annotated.iterdir()] == ["report.html"]
    assert all(size(each) >= CAP for each in (renamed, unmarked, elsewhere))


def test_a_run_that_is_being_written_is_left_until_it_has_ended(tmp_path):
    first = Run(tmp_path, CAP)
    (first.folder / f"{first.folder.name}_0.mcap").write_bytes(bytes(CAP))
    second = Run.begin(tmp_path, CAP, CAP)
    assert size(first.folder) >= CAP
    first.close()
    second.make_room(CAP)
    second.close()
    assert not first.folder.exists()


def test_a_long_run_keeps_its_end_under_the_cap_as_a_whole_bag(tmp_path):
    old = finished(tmp_path, 400_000)
    run, writer = begun(tmp_path)
    writer.write(message(1))
    for number in range(2, 120):
        write(writer, number)
        assert size(tmp_path) <= CAP
    writer.close({})
    run.close()
    assert not old.exists()
    assert 0.7 * CAP < size(tmp_path) <= CAP
    bag = Bag.open(run.folder)
    latched, *numbers = (n for batch in bag.batches() for n in batch.records.sequence.tolist())
    assert latched == 2**32 - 1
    assert numbers == list(range(120 - len(numbers), 120))
    assert not bag.damage
    assert int(bag.notes["deleted_files"]) > 0
    with AnyReader([run.folder]) as reader:
        assert reader.message_count == len(list(reader.messages()))


def test_two_runs_at_once_share_the_cap(tmp_path):
    first, early = begun(tmp_path)
    for number in range(1, 50):
        write(early, number)
    second, late = begun(tmp_path)
    for number in range(50, 100):
        write(early, number)
        write(late, number)
        assert size(tmp_path) <= CAP
    for run, writer in ((first, early), (second, late)):
        writer.close({})
        run.close()
        assert size(run.folder) > CAP / 4


def test_old_runs_give_way_on_a_disk_that_is_smaller_than_the_cap(tmp_path, monkeypatch):
    old, new = (finished(tmp_path, 200_000) for _ in range(2))
    small_disk(monkeypatch, tmp_path, KEEP_FREE + 500_000)
    Run.begin(tmp_path, CAP, 200_000).close()
    assert (old.exists(), new.exists()) == (False, True)


def test_a_full_disk_is_refused_unless_old_runs_can_make_room(tmp_path, monkeypatch):
    finished(tmp_path, 200_000)
    small_disk(monkeypatch, tmp_path, folder_module.MIN_ROOM + 100_000)
    with pytest.raises(InputError, match="31 MiB free, and a recording needs 32 MiB"):
        check_recording(options(record=str(tmp_path / "new/bag")), 0)
    check_recording(options(record_runs=str(tmp_path)), 0)
    with pytest.raises(InputError, match="make room"):
        check_recording(options(record_runs=str(tmp_path)), 200_000)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"record_runs": __file__}, "cannot be made"),
        ({"record_runs": "runs", "record": "bag"}, "keep one"),
        ({"record_runs": "runs", "record_runs_gib": 0}, "record_runs_gib: is 0"),
        ({"record_runs": "runs", "record_runs_gib": 0.01}, "more than twice"),
    ],
)
def test_options_that_cannot_work_are_refused(values, text):
    with pytest.raises(InputError, match=text):
        check_recording(options(**values), 6 << 20)
