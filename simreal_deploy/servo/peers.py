"""The processes that the servo process hears: robot_node, and any that connect on this host."""

import contextlib
import select
import socket
from collections.abc import Iterator

from simreal_deploy.common.link import Link

MAX_PEERS = 64
MAX_MESSAGES = 64  # of one peer at a time, so that a backlog cannot hold up a tick


class Peers:
    """Policies, recorders and consoles connect to `listener`. One system call looks at all."""

    def __init__(self, node: Link, listener: socket.socket | None = None) -> None:
        self._listener = listener
        self._node = node
        self._links = {node.fileno(): node}
        self._listening = [listener.fileno()] if listener else []
        self._descriptors = [*self._listening, *self._links]

    def ready(self, timeout: float = 0.0) -> list[Link]:
        """Those that have sent something. It waits up to `timeout` s for the first.

        robot_node comes last, so that a policy is heard directly before its topics are.
        """
        ready = select.select(self._descriptors, (), (), timeout)[0]
        if not ready:
            return []
        if len(ready) == 1 and ready[0] in self._links:
            return [self._links[ready[0]]]
        links = [self._links[each] for each in ready if each in self._links]
        links += self._accept() if len(links) < len(ready) else ()
        return sorted(links, key=lambda each: each is self._node)

    def receive(self, links: list[Link]) -> Iterator[tuple[Link, object]]:
        """Their messages, each with its sender."""
        for link in links:
            for _ in range(MAX_MESSAGES):
                if (message := self._next(link)) is None:
                    break
                yield link, message

    def _next(self, link: Link) -> object | None:
        try:
            message = link.receive_ready()
        except Exception:  # another release of this package, whose messages we do not know
            link.closed = True
            message = None
        if link.closed:
            del self._links[link.fileno()]
            self._descriptors = [*self._listening, *self._links]
            if link is not self._node:
                link.close()
        return message

    def _accept(self) -> list[Link]:
        assert self._listener is not None
        accepted = []
        with contextlib.suppress(OSError):  # until none is waiting
            for _ in range(MAX_PEERS):
                link = Link.accept(self._listener)
                if link and len(self._links) < MAX_PEERS:
                    self._links[link.fileno()] = link
                    accepted.append(link)
                elif link:
                    link.close()
        self._descriptors = [*self._listening, *self._links]
        return accepted
