"""The websocket of the stop bar and the command's sliders, whose other end is controls.html.

viser's own inputs send each keystroke, drop a message that another follows within 50 ms, and are
hidden with their panel. None of that will do for a stop or a velocity.
"""

import asyncio
import contextlib
import itertools
import json
import queue
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError
from websockets.asyncio.server import broadcast
from websockets.exceptions import ConnectionClosed


class Order(BaseModel):
    """What a page sends. Only `steer` has an axis and a value."""

    action: Literal["stop", "estop", "zero", "steer"]
    axis: Literal[0, 1, 2] = 0
    value: float = 0.0


class Status(NamedTuple):
    """What a page is sent."""

    mode: str
    style: str
    answer: tuple[bool, str]
    """Whether the last request was carried out, and in words."""
    twist: list[float]
    ranges: list[tuple[float, float]] | None
    steerable: bool


class Channel:
    """`serve` runs in the server's thread, and all else in the node's."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._open: dict[int, Any] = {}
        self._orders: queue.SimpleQueue[tuple[int, Order]] = queue.SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def pages(self) -> list[int]:
        """Those that are open."""
        return list(self._open)

    def orders(self) -> Iterator[tuple[int, Order]]:
        """Each with the page that gave it."""
        while not self._orders.empty():
            yield self._orders.get()

    def publish(self, status: Status) -> None:
        if self._loop:
            text = json.dumps(status._asdict())
            self._loop.call_soon_threadsafe(broadcast, list(self._open.values()), text)

    async def serve(self, connection: Any) -> None:
        self._loop = asyncio.get_running_loop()
        page = next(self._numbers)
        self._open[page] = connection
        try:
            with contextlib.suppress(ConnectionClosed):
                async for message in connection:
                    with contextlib.suppress(ValidationError):
                        self._orders.put((page, Order.model_validate_json(message)))
        finally:
            del self._open[page]
