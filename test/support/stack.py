"""`simreal run` in a process of its own, and a ROS node that operates it."""

import collections
import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time

import psutil
from rosbags.highlevel import AnyReader

WAIT_TIMEOUT = 60  # s; only a test that fails waits this long
# s. A reply is lost until the server has discovered the client too, which the client cannot see.
DISCOVERY_TIME = 0.3
STOPS = ("stop", "estop")
SIMREAL = [sys.executable, "-m", "simreal_deploy.cli.main"]
_domains = itertools.count(os.getpid())
_held = collections.deque()


def new_domain():
    """None of those that this or another pytest process took last."""
    if len(_held) == 4:
        _held.popleft().close()
    lock = socket.socket(socket.AF_UNIX)
    for _ in range(19):
        domain = 1 + next(_domains) % 19
        with contextlib.suppress(OSError):
            lock.bind(f"\0simreal/test_domain/{domain}")
            break
    _held.append(lock)
    return domain


def simreal(*words, environment=None, program=SIMREAL):
    return subprocess.run(
        [*program, *map(str, words)],
        env=os.environ | {"ROS_DOMAIN_ID": str(new_domain())} | (environment or {}),
        capture_output=True,
        text=True,
        timeout=3 * WAIT_TIMEOUT,
    )


def read_bag(folder, topic):
    with AnyReader([folder]) as reader:
        connections = [each for each in reader.connections if each.topic == topic]
        assert connections
        return [
            reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages(connections)
        ]


class Operator:
    def __init__(self, domain, namespace=""):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self._context = rclpy.Context()
        self._context.init(domain_id=domain)
        self.node = rclpy.create_node("operator", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._clients = {}
        self._modes = self.listen("MODE")

    def listen(self, topic):
        from simreal_deploy.ros.messages import topics

        heard = []
        getattr(topics, topic).subscribe(self.node, heard.append, depth=10)
        return heard

    def wait(self, until):
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not until():
            assert time.monotonic() < deadline, f"gave up waiting in mode {self.mode}"
            self._executor.spin_once(timeout_sec=0.02)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    @property
    def mode(self):
        return self._modes[-1].data if self._modes else None

    def reach(self, mode):
        self.wait(lambda: self.mode == mode)

    def _client(self, service):
        from std_srvs.srv import Trigger

        if service not in self._clients:
            client = self._clients[service] = self.node.create_client(Trigger, service)
            self.wait(client.service_is_ready)
            self.pause(DISCOVERY_TIME)
        return self._clients[service]

    def call(self, service):
        """Sends one request, and gives its reply."""
        from std_srvs.srv import Trigger

        reply = self._client(service).call_async(Trigger.Request())
        self.wait(reply.done)
        return reply.result()

    def call_when_ready(self, service):
        """For a request that is refused until its conditions hold, as `start` is while standing up.

        Each refusal is printed. A lost request or reply fails the test, and so does a fault.
        """
        assert service not in STOPS, "a stop must work the first time"

        def accepted():
            reply = self.call(service)
            if not reply.success:
                print(f"{service} was refused: {reply.message}")
                assert self.mode != "fault"
                self.pause(0.05)
            return reply.success

        self.wait(accepted)

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()


class Run:
    def __init__(self, command, folder, environment=None, namespace=""):
        self.domain = new_domain()
        self._output = folder / "output"
        self.environment = {"ROS_DOMAIN_ID": str(self.domain)} | (environment or {})
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.operator = Operator(self.domain, namespace)
        self._family = [psutil.Process(self.process.pid)]

    @property
    def output(self):
        return self._output.read_text()

    def child(self, name):
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family += self._family[0].children(recursive=True)
        return next(each for each in self._family if name in " ".join(each.cmdline()))

    def close(self):
        print(self.output)
        self.operator.close()
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family += self._family[0].children(recursive=True)
        for each in self._family:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        self.process.wait()
