"""Subscriptions that are emptied now and then, since waking Python for each message is costly."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rclpy.callback_groups import ReentrantCallbackGroup

if TYPE_CHECKING:
    from simreal_deploy.ros.messages.topics import Topic


class NeverExecuted(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, _: Any) -> bool:
        return False


def polled(node: Any, topic: "Topic", depth: int, *, reliable: bool, raw: bool) -> Any:
    """DDS queues its messages for `waiting`. The node must not be on the events executor."""
    qos = topic.qos(depth, reliable=reliable)
    return node.create_subscription(
        topic.kind, topic.name, lambda _: None, qos, callback_group=NeverExecuted(), raw=raw
    )


def waiting(subscription: Any) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """The messages that have come, each with what DDS says of it, at no executor's cost."""
    for _ in range(subscription.qos_profile.depth):  # a flood must not hold the caller
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken
