"""The servo process's connection to robot_node: a pair of kernel buffers that keep messages whole.

The kernel orders the writes, which Python cannot do in shared memory, and tells either side at
once when the other has died. Only our own two processes hold its ends, so pickle is safe here.
"""

import collections
import pickle
import select
import socket

MAX_MESSAGE = 1 << 20


class Link:
    """Sending never waits: what the other side has no room for is kept, up to a bound."""

    def __init__(self, end: socket.socket, backlog: int = 1000) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_MESSAGE)
        end.setblocking(False)
        self._end, self._buffer = end, memoryview(bytearray(MAX_MESSAGE))
        self._poll = select.poll()
        self._poll.register(end, select.POLLIN)
        self._backlog: collections.deque[bytes] = collections.deque()
        self._max_backlog = backlog
        self.closed = False
        """The other side has gone, and all that it sent has been read."""
        self.dropped = 0

    @staticmethod
    def ends() -> tuple[socket.socket, socket.socket]:
        return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)

    @property
    def backed_up(self) -> bool:
        return bool(self._backlog)

    def send(self, message: object, *, droppable: bool = False) -> None:
        if droppable and len(self._backlog) >= self._max_backlog:
            self.dropped += 1
        else:
            self._backlog.append(pickle.dumps(message))
        self.flush()

    def flush(self) -> None:
        try:
            while self._backlog:
                self._end.send(self._backlog[0])
                self._backlog.popleft()
        except BlockingIOError:
            pass
        except ConnectionError:
            self._backlog.clear()

    def receive(self, timeout: float = 0.0) -> object | None:
        """The next message, if one comes within `timeout` seconds."""
        if self.closed or not self._poll.poll(1e3 * timeout):
            return None
        try:
            size = self._end.recv_into(self._buffer)
        except ConnectionResetError:  # it left ours unread; its own last messages still follow
            return self.receive()
        self.closed = not size
        return pickle.loads(self._buffer[:size]) if size else None

    def close(self) -> None:
        self._end.close()
