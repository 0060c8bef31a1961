"""The process that writes one snapshot, which is on its standard input, as a recording."""

import contextlib
import operator
import os
import pickle
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from simreal_deploy.common.errors import Exit, SimrealError, one_line
from simreal_deploy.common.share import find_world
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.common.streams import unblocked_output
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.recording import provenance
from simreal_deploy.recording.bag_writer import BagWriter, Message
from simreal_deploy.recording.folder import BUNDLE_FOLDER, EPISODE_FOLDER, TWIN_FOLDER
from simreal_deploy.recording.runs import Run
from simreal_deploy.robot.robot import Robot
from simreal_deploy.ros.black_box.contents import Contents, Deferred, Entry
from simreal_deploy.ros.black_box.handle import RunDescription
from simreal_deploy.ros.black_box.messages import LOST, Snapshot
from simreal_deploy.ros.messages.feeds import bag_channel

CAP = 1 << 30  # bytes of all faults' recordings
NICENESS = 5  # the robot may be moving, under a loop without real-time priority


def write(snapshot: Snapshot) -> None:
    run: RunDescription = pickle.loads(snapshot.run)
    contents = Contents(snapshot, run)
    robot = None
    with _optional("the robot"):
        robot = run.options.load_robot()
    entries = contents.last_seconds(robot)
    size = sum(data.size if isinstance(data, Deferred) else len(data) for *_, data in entries)
    # A disk that is merely low costs no earlier fault.
    place = Run.begin(run.folder, CAP, size, keep_free=0)
    with contextlib.closing(place):
        _write_bag(place, entries, contents, {"fault": snapshot.cause})
        _keep_sources(place.folder, run, contents, robot)
        with _optional("the episode's earlier ticks"):
            if episodes := contents.whole_episodes():
                _write_bag(place.folder / EPISODE_FOLDER, episodes, contents, {})
        place.settle()
    seconds = (contents.frames.clocks[-1] - contents.frames.clocks[0]) / NANOSECONDS
    _say(f"the last {seconds:.1f} s, with the fault, are in {place.folder}")


def _write_bag(
    place: Path | Run, entries: list[Entry], contents: Contents, notes: dict[str, str]
) -> None:
    used = dict.fromkeys(topic for _, topic, _ in entries)
    places = {topic: number for number, topic in enumerate(used)}
    writer = BagWriter(place, [bag_channel(each, contents.full_name(each.name)) for each in used])
    for clock, topic, data in sorted(entries, key=operator.itemgetter(0)):
        moment = contents.origin + clock
        if message := data.read() if isinstance(data, Deferred) else data:
            writer.write(Message(places[topic], moment, moment, 0, message))
    writer.close(notes)


def _keep_sources(
    folder: Path, run: RunDescription, contents: Contents, robot: Robot | None
) -> None:
    options = run.options
    bundles = []
    # Of a policy that was started again, only the last has the place of the first policy.
    places = {
        provenance.standby_folder(folder, each) if each.standby else folder / BUNDLE_FOLDER: each
        for each in contents.profiles
        if each.folder
    }
    for place, profile in places.items():
        with _optional(f"the bundle of {profile.name}"):
            bundles.append(Bundle.load(profile.folder))
            provenance.keep_bundle(bundles[-1], place)
    with _optional("the robot and its worlds"):
        if robot:
            provenance.keep_robot(robot, folder)
        if options.world:
            provenance.keep_world(find_world(options.world), folder)
        if options.twin_world:
            provenance.keep_world(find_world(options.twin_world), folder, TWIN_FOLDER)
        for path in provenance.source_files(robot, bundles):
            # The upper bound is for a clock that was behind at boot.
            if (run.info.started or 0) < path.stat().st_mtime_ns <= time.time_ns():
                _say(f"warning: {path} may have changed since the run began, and is kept as it is")


@contextlib.contextmanager
def _optional(what: str) -> Iterator[None]:
    try:
        yield
    except (SimrealError, OSError) as error:
        _say(f"warning: the fault's recording lacks {what}: {one_line(error)}")


def _say(text: str) -> None:
    print(f"black box: {text}", file=sys.stderr)


@unblocked_output()
def main() -> int:
    os.nice(NICENESS)
    try:
        write(pickle.load(sys.stdin.buffer))
    except (SimrealError, OSError) as error:
        _say(f"{LOST}: {one_line(error)}")
        return Exit.FAULT
    return Exit.DONE


if __name__ == "__main__":
    sys.exit(main())
