"""A connection between two of our processes: a pair of kernel buffers that keep messages whole.

The kernel orders the writes, which Python cannot do in shared memory, and tells either side at
once when the other has died. Both ends are processes of one user, so pickle is safe here.
"""

import array
import collections
import marshal
import mmap
import os
import pickle
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from simreal_deploy.common.errors import SimrealError

Message = TypeVar("Message")

MAX_MESSAGE = 1 << 20
BACKLOG = 1000  # messages
_ANCILLARY = socket.CMSG_SPACE(4)  # room for one descriptor
_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid
CHILD_ENVIRONMENT = {
    "MUJOCO_GL": os.environ.get("MUJOCO_GL", "disable"),  # the search for OpenGL takes 0.1 s
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # or a user's own yaml.py, in this folder, would be imported
}


_PLAIN_KINDS: dict[int, Any] = {}
_PLAIN_CODES: dict[type, bytes] = {}


def plain(code: int) -> Callable[[type[Message]], type[Message]]:
    """For a tick's named tuple of built-in values. Pickle is slow to look its class up.

    `code` is its own number, under 128, with which no pickle begins.
    """

    def register(kind: type[Message]) -> type[Message]:
        _PLAIN_KINDS[code] = kind
        _PLAIN_CODES[kind] = bytes([code])
        return kind

    return register


def _encode(message: Any) -> bytes:
    code = _PLAIN_CODES.get(type(message))
    return code + marshal.dumps(tuple(message)) if code else pickle.dumps(message)


def decode(data: memoryview) -> object:
    kind = _PLAIN_KINDS.get(data[0])
    return tuple.__new__(kind, marshal.loads(data[1:])) if kind else pickle.loads(data)


def hold(address: str) -> socket.socket | None:
    """A lock on this host; None if it is held. It lasts until the socket or its process ends."""
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        held.bind(address)
    except OSError:
        held.close()
        return None
    return held


class Link:
    """Sending never waits: what the other side has no room for is kept, up to a bound.

    Any thread may send, but only one may receive.
    """

    def __init__(self, end: socket.socket, backlog: int = BACKLOG) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_MESSAGE)
        end.setblocking(False)
        self._end = end
        self._buffer = memoryview(
            mmap.mmap(-1, MAX_MESSAGE, mmap.MAP_PRIVATE)
        )  # pages come as used
        self._poll = select.poll()
        self._poll.register(end, select.POLLIN)
        self._backlog: collections.deque[tuple[bytes, int | None]] = collections.deque()
        self._max_backlog = backlog
        self._sending = threading.Lock()
        self.closed = False
        """By us; or the other side has gone, and all that it sent has been read."""
        self.decode: Callable[[memoryview], object] = decode
        """With `bytes` in its place, messages are received as they were encoded."""
        self.dropped = 0
        self.descriptor = -1
        """The last that came with a message. Whoever takes it has to close it."""

    @staticmethod
    def ends() -> tuple[socket.socket, socket.socket]:
        return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)

    @classmethod
    def spawn(cls, module: str) -> tuple["Link", "subprocess.Popen[bytes]"]:
        """Run a module, which finds the other end with `inherited`."""
        ours, theirs = cls.ends()
        with theirs:
            # In a session of its own, neither Ctrl-Z nor a kill of the whole group stops it.
            process = subprocess.Popen(
                [sys.executable, "-m", module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=os.environ | CHILD_ENVIRONMENT,
            )
        return cls(ours), process

    @classmethod
    def inherited(cls) -> "Link":
        end = socket.socket(fileno=int(sys.argv[1]))
        end.set_inheritable(False)
        return cls(end)

    @staticmethod
    def listen(address: str) -> socket.socket:
        """Raises an OSError if another process listens there."""
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        try:
            listener.bind(address)
        except OSError:
            listener.close()
            raise
        listener.listen()
        return listener

    @classmethod
    def accept(cls, listener: socket.socket, backlog: int = BACKLOG) -> "Link | None":
        """None if it is another user's process. Raises an OSError if none is waiting."""
        return cls._if_ours(listener.accept()[0], backlog)

    @classmethod
    def connect(cls, address: str) -> "Link | None":
        """None unless a process of this user listens there. It never waits."""
        end = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        if end.connect_ex(address):
            end.close()
            return None
        return cls._if_ours(end)

    @classmethod
    def _if_ours(cls, end: socket.socket, backlog: int = BACKLOG) -> "Link | None":
        credentials = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(credentials)[1] == os.geteuid():
            return cls(end, backlog)
        end.close()
        return None

    def fileno(self) -> int:
        return self._end.fileno()

    @property
    def backed_up(self) -> bool:
        return bool(self._backlog)

    @property
    def hung_up(self) -> bool:
        """The other side has gone, though some of what it sent may be unread."""
        return any(events & select.POLLHUP for _, events in self._poll.poll(0))

    def send(
        self, message: object, *, droppable: bool = False, descriptor: int | None = None
    ) -> None:
        """A `descriptor` goes along, and has to stay open until then."""
        if droppable and len(self._backlog) >= self._max_backlog:
            self.dropped += 1
        else:
            self._backlog.append((_encode(message), descriptor))
        self.flush()

    def flush(self) -> None:
        with self._sending:
            try:
                while self._backlog:
                    data, descriptor = self._backlog[0]
                    if descriptor is None:
                        self._end.send(data)
                    else:
                        socket.send_fds(self._end, [data], [descriptor])
                    self._backlog.popleft()
            except BlockingIOError:
                pass
            except OSError:  # one end is closed
                self._backlog.clear()

    def drain(self, timeout: float) -> None:
        """Wait until all has been sent, or for so many seconds."""
        deadline = time.monotonic() + timeout
        while self.backed_up and time.monotonic() < deadline:
            time.sleep(0.005)
            self.flush()

    def receive(self, timeout: float = 0.0) -> object | None:
        """The next message, if one comes within `timeout` seconds."""
        if self.closed or not self._poll.poll(1e3 * timeout):
            return None
        return self.receive_ready()

    def receive_ready(self) -> object | None:
        """As `receive`, without a wait. It is quicker where a message is likely."""
        if self.closed:
            return None
        try:
            size, ancillary, *_ = self._end.recvmsg_into(
                [self._buffer], _ANCILLARY, socket.MSG_CMSG_CLOEXEC
            )
        except BlockingIOError:
            return None
        except ConnectionResetError:  # it left ours unread; its own last messages still follow
            return self.receive()
        for *_, data in ancillary:
            self.descriptor = array.array("i", data)[0]
        self.closed = not size
        return self.decode(self._buffer[:size]) if size else None

    def expect(self, kind: type[Message], timeout: float, sender: str) -> Message:
        """Wait for a message of this kind. An error that comes in its place is raised."""
        deadline = time.monotonic() + timeout
        while not self.closed and time.monotonic() < deadline:
            self.flush()
            if isinstance(message := self.receive(0.05), kind):
                return message
            if isinstance(message, SimrealError):
                raise message
        raise SimrealError(f"{sender} has {'ended' if self.closed else 'not answered'}")

    def close(self) -> None:
        self.closed = True
        self._end.close()
