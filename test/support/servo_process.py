"""A real servo process on an emulator, with a thread in robot_node's place."""

import contextlib
import itertools
import queue
import threading
import time

import psutil
import yaml

from simreal_deploy import MotorCommand
from simreal_deploy.common.link import Link
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.emulation.emulation import Emulation
from simreal_deploy.safety.modes import Mode
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo import messages
from simreal_deploy.servo.frames import FrameLayout, FrameReader
from support.stack import STOPS

WAIT_TIMEOUT = 30  # s; only a test that fails waits this long


def wait(until, what=""):
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not until():
        assert time.monotonic() < deadline, f"gave up waiting {what}"
        time.sleep(0.002)


@contextlib.contextmanager
def emulated(robot, driver):
    """An emulator, and the configuration of a robot file that reaches it as if it were hardware."""
    with contextlib.closing(
        Emulation(DriverConfig(str(robot.path), driver, emulate=True))
    ) as emulation:
        content = yaml.safe_load(robot.path.read_text()) | {"drivers": {driver: emulation.settings}}
        path = robot.path.with_name("wired.yaml")
        path.write_text(yaml.safe_dump(content, sort_keys=False))
        yield emulation, DriverConfig(str(path), driver)


class ServoProcess:
    """Its policy answers with `command`, while that is not None."""

    def __init__(self, config, robot, pose, kp, kd, period=0.1):
        self.robot = robot
        self.mode = None
        self.fault = None
        self.ended = None
        self.hello = None
        stand = dict(zip(robot.joint_names, ((q, kp, kd) for q in pose), strict=True))
        profile = Profile(period=period, stand=stand)
        self.stand_command = profile.stand_command(robot.joint_names)
        self.command = self.stand_command
        self.beating = True
        self.frames = []
        self.notes = []
        self.reports = {}
        self._family = []
        self._outbox = queue.SimpleQueue()
        self._replies = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._link, self.process = Link.spawn("simreal_deploy.servo")
        self.send(messages.Setup(config))
        self.send(messages.PolicyProfile(profile.model_dump_json()))
        self._attending = True
        self._thread = threading.Thread(target=self._attend, daemon=True)
        self._thread.start()
        wait(lambda: self.mode or self.ended or self._link.closed, "for the servo process")
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family = psutil.Process(self.process.pid).children(recursive=True)

    def _attend(self):
        beaten = 0.0
        while self._attending and not self._link.closed:
            while not self._outbox.empty():
                self._link.send(self._outbox.get())
            if self.beating and time.monotonic() > beaten + 0.01:
                beaten = time.monotonic()
                self._link.send(
                    messages.Heartbeat(frames=messages.Interest.ALL.value), droppable=True
                )
            match self._link.receive(0.005):
                case messages.PolicyRequest(stamp=stamp) if (command := self.command) is not None:
                    self._link.send(messages.PolicyCommand(stamp, command.data.tobytes()))
                case messages.NewFrames(written):
                    self.frames += list(self._reader.read(written).values)
                case messages.ModeChange(mode, fault):
                    self.fault = fault
                    self.mode = mode
                case messages.ServiceReply() as reply:
                    self._replies.put(reply)
                case messages.Note(text):
                    self.notes.append(text)
                case messages.ServoStatus(reports):
                    self.reports |= {report.name: report for report in reports}
                case messages.Hello() as hello:
                    self._reader = FrameReader(self._link.descriptor, len(hello.joint_names))
                    self.hello = hello
                case messages.Ended() as ended:
                    self.ended = ended
        self._link.close()

    def send(self, message):
        self._outbox.put(message)

    def call(self, service):
        self.send(messages.Request(next(self._numbers), service))
        return self._replies.get(timeout=WAIT_TIMEOUT)

    def call_when_ready(self, service):
        """For a request that is refused until its conditions hold. Each refusal is printed."""
        assert service not in STOPS, "a stop must work the first time"
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not (reply := self.call(service)).success:
            print(f"{service} was refused: {reply.text}")
            assert time.monotonic() < deadline, reply.text
            assert service == "reset" or self.mode is not Mode.FAULT, self.fault
            time.sleep(0.05)

    def run(self):
        assert self.ended is None, self.ended
        self.call_when_ready("stand")
        self.call_when_ready("start")

    def applied(self, frame):
        """The command in one of `frames`."""
        return MotorCommand(
            frame[FrameLayout.of(len(self.robot.joint_names)).command].reshape(5, -1)
        )

    def hang_up(self):
        self._attending = False
        self._thread.join()

    def child(self, name):
        return next(each for each in self._family if name in " ".join(each.cmdline()))

    def close(self):
        """Waits until nothing of it is left on the wire."""
        self.hang_up()
        try:
            self.process.wait(WAIT_TIMEOUT)
            wait(lambda: not any(map(is_alive, self._family)), "for the takeover to end")
        finally:
            self.process.kill()
            for each in self._family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()


def sights_until_gone(emulation, servo, linger):
    """What the emulator shows until `linger` s after the servo and takeover processes end."""
    sights = []

    def gone():
        sights.append(emulation.look())
        return servo.process.poll() is not None and not any(map(is_alive, servo._family))

    wait(gone, "for the processes to end")
    end = sights[-1].time + linger
    wait(lambda: gone() and sights[-1].time > end)
    return sights


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
