"""recorder_node: puts all that the robot and the policy publish into a rosbag."""

import math
import sys
import time
from typing import Any

from std_msgs.msg import String

from simreal_deploy.common.errors import Exit, InputError, SimrealError, one_line
from simreal_deploy.common.real_time import collect_garbage, use_batch_scheduling
from simreal_deploy.common.share import find_world, user_path
from simreal_deploy.common.signals import Ending
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.images.record import image_channels
from simreal_deploy.recording.bag_writer import BagWriter
from simreal_deploy.recording.provenance import (
    BUNDLE_FOLDER,
    TWIN_FOLDER,
    copied_bytes,
    keep_bundle,
    keep_robot,
    keep_world,
    standby_folder,
)
from simreal_deploy.recording.recorder import Recorder
from simreal_deploy.recording.runs import Run
from simreal_deploy.ros import shutdown
from simreal_deploy.ros.config.option import Node
from simreal_deploy.ros.config.policies import NamedPolicy
from simreal_deploy.ros.config.recording import check_recording
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.collector import Collector
from simreal_deploy.ros.messages.consumed_frames import topics_of
from simreal_deploy.ros.messages.feeds import bag_channel
from simreal_deploy.ros.nodes import runner
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.messages import ERROR, OK, WARN, Report

COLLECT_PERIOD = 0.25  # s; with the time that a sync takes, what a crash can lose
BRIEF_PERIOD = 0.05  # s in its place, while a run starts or ends
QUIET = 0.3  # s without a state, after which the robot has gone
TWIN_QUIET = 0.7  # s more for a twin, which may trail the robot and works in bursts
LINGER = 4.0  # s for which it records on after a signal, unless the robot falls silent


class RecorderNode(runner.NodeProcess):
    events_executor = False  # it knows nothing of callback groups

    def __init__(self, node: Any, ending: Ending) -> None:
        super().__init__(node, ending)
        options = self.read_options(Node.RECORDER)
        if not options.records:
            problem = "is missing; add --ros-args -p record:=DIR, or -p record_runs:=DIR"
            raise InputError(problem, field="record")
        # Names are looked up before the folder is made, since the folder may have one of them.
        bundle = Bundle.load(NamedPolicy.parse(options.policy).bundle) if options.policy else None
        robot = options.load_robot() if options.robot else None
        world = find_world(options.world) if options.world else None
        twin_world = find_world(options.twin_world) if options.twin_world else None
        recorded = topics.recorded(stamped_cmd_vel=options.stamped_cmd_vel)
        self._images = image_channels(bundle.contract.images) if bundle else []
        recorded += [topic for image in self._images for topic in topics_of(image)]
        channels = [bag_channel(each, node.resolve_topic_name(each.name)) for each in recorded]
        copies = copied_bytes(robot, [bundle] if bundle else [])
        check_recording(options, copies)
        self._run: Run | None = None
        file_bytes = options.split_mib << 20
        if options.record_runs:
            self._run = Run.begin(user_path(options.record_runs), options.runs_cap, copies)
            file_bytes = min(file_bytes, self._run.file_bytes)
            self.log.info(f"recording to {self._run.folder}")
        writer = BagWriter(self._run or user_path(options.record), channels, file_bytes)
        self._folder = writer.folder
        self._incomplete = False
        try:
            if bundle is not None:
                keep_bundle(bundle, self._folder / BUNDLE_FOLDER)
            if robot is not None:
                keep_robot(robot, self._folder)
            if world:
                keep_world(world, self._folder)
            if twin_world:
                keep_world(twin_world, self._folder, TWIN_FOLDER)
        except OSError as error:
            self._incomplete = True
            self.log.error(f"{self._folder}: cannot keep the bundle and robot ({error.strerror})")
        self._recorder = Recorder(writer)
        self._dropped = 0
        self._failure = ""
        self._diagnostics = topics.DIAGNOSTICS.publisher(node)
        self._ready = topics.RECORDER_READY.publisher(node)
        self._told_ready = False
        self._collector = Collector(node, self._recorder, recorded, robot, direct=options.direct)
        use_batch_scheduling()
        self.every(1.0, self._report)

    def _attend(self) -> None:
        collector = self._collector
        time.sleep(COLLECT_PERIOD if self._told_ready and not self.ending else BRIEF_PERIOD)
        # A turn after both were heard, so that any subscriptions for them have matched.
        if not self._told_ready and collector.heard.keys() >= {topics.ROBOT_INFO, topics.PROFILE}:
            self._told_ready = True
            self._ready.publish(String(data=str(self._folder.absolute())))
        collector.collect()
        while collector.new_profiles:
            self._meet(collector.new_profiles.pop())
        collect_garbage()

    def _meet(self, profile: Profile) -> None:
        """A standby policy may start at any time, so its bundle is kept when its profile comes."""
        if not profile.standby:
            self._collector.expect_images(profile, self._images)
            return
        try:
            bundle = Bundle.load(profile.folder)
            images = image_channels(bundle.contract.images, profile.name)
            self._collector.expect_images(profile, images)
            keep_bundle(bundle, standby_folder(self._folder, profile))
        except (SimrealError, OSError) as error:
            self.log.error(f"cannot keep the bundle of {profile.name}: {one_line(error)}")

    def _report(self) -> None:
        recorder = self._recorder
        level = OK
        text = "recording"
        if recorder.failure:
            level = ERROR
            text = f"{recorder.failure}; the robot goes on unrecorded"
            if recorder.failure != self._failure:
                self.log.error(f"{self._folder}: {text}")
        elif recorder.dropped > self._dropped:
            level = WARN
            text = "messages are being dropped"
        self._dropped = recorder.dropped
        self._failure = recorder.failure
        values = {"written": str(recorder.written), "dropped": str(recorder.dropped)}
        reports = [Report("recorder", level, text, values)]
        self._diagnostics.publish(conversions.diagnostics(self.node, reports, str(self._folder)))

    def work(self) -> int:
        while not self.ending:
            self._attend()
        if not self.failed:
            shutdown.outlive_robot(self.node.get_namespace(), self._attend)
        deadline = time.monotonic() + LINGER
        while time.monotonic() < min(deadline, self._last_word() + QUIET):
            self._attend()
        self._collector.collect()
        self._recorder.close()  # only then is it known whether the disk has taken it all
        return Exit.FAULT if self._recorder.failure or self._incomplete else Exit.DONE

    def _last_word(self) -> float:
        heard = self._collector.heard
        twin = heard.get(topics.TWIN_JOINTS, -math.inf) + TWIN_QUIET
        return max(heard.get(topics.APPLIED_COMMAND, -math.inf), twin)

    def close(self) -> None:
        recorder = self._recorder
        recorder.close()
        if self._run:
            self._run.close()
        counts = f"{recorder.written} messages in {self._folder}, {recorder.dropped} dropped"
        gaps = [f"{topic} lacks {count}" for topic, count in self._collector.losses().items()]
        if recorder.failure:
            self.log.error(f"the recording is cut short: {recorder.failure}; {counts}")
        elif recorder.dropped:
            self.log.warning("; ".join((counts, *gaps)))
        else:
            self.log.info(counts)


def main() -> int:
    return runner.run("recorder_node", RecorderNode)


if __name__ == "__main__":
    sys.exit(main())
