"""Requests and replies on a half-duplex bus."""

import math
import time
from collections.abc import Collection, Mapping, Sequence

from simreal_deploy.drivers.serial_bus.family import Family, TableBlock
from simreal_deploy.drivers.serial_bus.port import Port
from simreal_deploy.drivers.serial_bus.protocol import Packet, Parser, Register, StatusPacket

BITS = 10  # on the wire for each byte
TURNAROUND = 0.001  # s that USB adds to a request, with its latency timer at 1 ms
HEADROOM = 1.1
PERIODS = (0.002, 0.0025, 0.004, 0.005, 0.01)  # s; each fits a whole number of times into 50 Hz


class SerialBus:
    """Keeps each servo's newest reply, however late it comes."""

    def __init__(self, port: Port, family: Family, ids: Sequence[int], delay: float) -> None:
        self.port = port
        self._family = family
        self._delay = delay
        self._protocol = family.protocol
        self._parser = Parser(family.protocol)
        blocks = family.table, family.state, family.health, family.setup
        self._blocks = {block.size: block for block in blocks}
        self.replies: dict[Register, dict[int, TableBlock]] = {block: {} for block in blocks}
        self.unanswered = dict.fromkeys(ids, 0)
        """Requests to each servo since its last reply."""
        self.requested = self.answered = 0
        self._order = list(ids)
        self._free_at = 0.0
        self._framing = len(self._protocol.encode(self._protocol.sync_read(family.state, [])))
        self._answer_framing = len(self._protocol.encode(self._protocol.answer(StatusPacket(0, 0))))

    def read_time(self, block: Register, servos: int) -> float:
        """s that a sync read takes."""
        size = self._framing + servos * (1 + self._answer_framing + block.size)
        return size * BITS / self.port.baud + servos * self._delay + TURNAROUND

    def shortest_period(self) -> float:
        """s for a tick: every state, every goal, every torque switch, and one servo's health."""
        family = self._family
        servos = len(self._order)
        size = sum(self._framing + servos * (1 + to.size) for to in (family.goal, family.torque))
        reads = self.read_time(family.state, servos) + self.read_time(family.health, 1)
        need = HEADROOM * (reads + size * BITS / self.port.baud)
        return next((each for each in PERIODS if each >= need), math.ceil(need / 0.02) * 0.02)

    def send(self, packet: Packet, answers: int = 0) -> None:
        if (wait := self._free_at - time.monotonic()) > 0:  # or it would talk over an answer
            time.sleep(wait)
        self.port.send(self._protocol.encode(packet))
        if answers:
            self._free_at = time.monotonic() + self.read_time(Register(0), answers)

    def write(self, register: Register, values: Mapping[int, int]) -> None:
        if values:
            self.send(self._protocol.sync_write(register, values))

    def request(self, block: Register, ids: Collection[int]) -> None:
        """The answers are taken in by a later `listen`."""
        self.send(self._protocol.sync_read(block, (each for each in self._order if each in ids)))
        self._free_at = time.monotonic() + self.read_time(block, len(ids))
        self.requested += len(ids)
        for servo in ids:
            self.unanswered[servo] += 1

    def listen(self, timeout: float = 0.0) -> None:
        for packet in self._parser.feed(self.port.receive(timeout)):
            status = self._protocol.status(packet)
            block = status and self._blocks.get(len(status.data))
            if status and block and status.id in self.unanswered:
                self.answered += 1
                self.unanswered[status.id] = 0
                reply = TableBlock(
                    block, status.data, status.error, self.answered, time.monotonic()
                )
                self.replies[block][status.id] = reply

    def since(self, mark: int, block: Register) -> dict[int, TableBlock]:
        """The replies that came after `answered` was `mark`."""
        return {servo: new for servo, new in self.replies[block].items() if new.number > mark}

    def exchange(self, block: Register, ids: Collection[int], slack: float) -> None:
        """Ask once, and wait for at most `slack` seconds longer than the answers should take."""
        self.listen()
        mark = self.answered
        self.request(block, ids)
        deadline = self._free_at + slack
        while missing := set(ids) - self.since(mark, block).keys():
            left = deadline - time.monotonic()
            self.listen(max(left, 0.0))
            if left <= 0:
                # Each servo waits for the one before it, so a silent one must come last.
                first = next(servo for servo in self._order if servo in missing)
                self._order.sort(key=lambda servo: servo == first)
                return
        self._free_at = 0.0

    def read_all(
        self, block: Register, ids: Collection[int], deadline: float
    ) -> dict[int, TableBlock]:
        """Repeat the read until all have replied, or the monotonic clock reads `deadline`."""
        self.listen()
        mark = self.answered
        while missing := set(ids) - self.since(mark, block).keys():
            self.exchange(block, missing, slack=4 * TURNAROUND)
            if time.monotonic() >= deadline:
                break
        return {servo: new for servo, new in self.since(mark, block).items() if servo in ids}
