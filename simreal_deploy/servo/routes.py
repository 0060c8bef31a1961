"""Where each policy's requests go: over its own link, or through robot_node and the topics."""

from simreal_deploy.common.link import Link
from simreal_deploy.servo import messages

MAX_REMEMBERED = 256


class Routes:
    """Policies are known by their tokens. One that has connected is heard over its link alone."""

    def __init__(self, node: Link) -> None:
        self.node = node
        self._links: dict[int, Link] = {}
        self._relayed: set[int] = set()
        self._relaying = True

    def link_of(self, token: int) -> Link:
        return self._links.get(token, self.node)

    def is_direct(self, token: int) -> bool:
        return token in self._links

    def introduce(self, token: int, sender: Link) -> bool:
        """Note who has sent a policy's profile. False for the topic's copy of a direct one."""
        if sender is not self.node:
            self._links[token] = sender
            self._relayed.discard(token)
            if len(self._links) > MAX_REMEMBERED:
                self._links = {key: link for key, link in self._links.items() if not link.closed}
        elif token in self._links:
            return False
        elif len(self._relayed) < MAX_REMEMBERED:
            self._relayed.add(token)
        if self._relaying != bool(self._relayed):
            self._relaying = bool(self._relayed)
            self.node.send(messages.Relay(self._relaying))
        return True
