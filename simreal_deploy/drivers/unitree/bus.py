"""A DDS participant on one network interface, and the stream of the robot's states."""

import time
import weakref
from collections.abc import Iterable
from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import DDSException, DDSStatus, Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from simreal_deploy.common.errors import DriverError, one_line
from simreal_deploy.drivers.unitree import idl
from simreal_deploy.drivers.unitree.codec import HG_BATTERY, HG_IMU, Codec, Message
from simreal_deploy.drivers.unitree.crc import INTACT, MISFIT, UNSEALED, seal_checker
from simreal_deploy.drivers.unitree.variants import Variant

COMMAND = "rt/lowcmd"
STATE = "rt/lowstate"
BATTERY = "rt/lf/bmsstate"
TORSO_IMU = "rt/secondary_imu"
LOOPBACK = "lo"
POLL = 0.002  # s between looks, wherever we wait

_ON_LOOPBACK = """<General><Interfaces><NetworkInterface name="lo" multicast="false"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General><Discovery><ParticipantIndex>auto</ParticipantIndex>
<MaxAutoParticipantIndex>20</MaxAutoParticipantIndex><Peers><Peer Address="127.0.0.1"/></Peers>
</Discovery>"""
_ON_NETWORK = "<General><Interfaces><NetworkInterface name={}/></Interfaces></General>"
# Cyclone allows a process one configuration for each domain.
_DOMAINS: "weakref.WeakValueDictionary[tuple[str, int], Any]" = weakref.WeakValueDictionary()


def rpc_topics(service: str) -> tuple[str, str]:
    return f"rt/api/{service}/request", f"rt/api/{service}/response"


def _types(variant: Variant) -> dict[str, Any]:
    codecs = {COMMAND: variant.command, STATE: variant.state, BATTERY: HG_BATTERY}
    if variant.has_second_imu:
        codecs[TORSO_IMU] = HG_IMU
    return {topic: idl.raw_type(codec.struct) for topic, codec in codecs.items()}


class Reader:
    """Best effort. It does not hear its own bus's writers."""

    def __init__(self, participant: Any, topic: Any, depth: int) -> None:
        history = Policy.History.KeepLast(depth)
        others = Policy.IgnoreLocal.Participant
        qos = Qos(Policy.Reliability.BestEffort, history, others)
        self._reader = DataReader(participant, topic, qos)
        self._depth = depth

    def take(self) -> list[Any]:
        try:
            samples = self._reader.take(self._depth)
        except DDSException as error:
            raise DriverError(f"DDS cannot read: {one_line(error)}") from None
        return [sample for sample in samples if sample.sample_info.valid_data]

    def close(self) -> None:
        idl.delete(self._reader)


class Writer:
    """Reliable, and it keeps only its last samples, so that a slow reader cannot hold it up."""

    def __init__(self, participant: Any, topic: Any, depth: int) -> None:
        qos = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(depth))
        self._writer = DataWriter(participant, topic, qos)
        self._write_raw = idl.raw_writer(self._writer)

    def write(self, sample: Any) -> None:
        """`sample` is an RPC message, or the CDR bytes of another."""
        try:
            if not isinstance(sample, bytes):
                self._writer.write(sample)
            elif (code := self._write_raw(sample)) < 0:
                raise DDSException(code)
        except DDSException as error:
            raise DriverError(f"DDS cannot write: {one_line(error)}") from None

    @property
    def has_been_heard(self) -> bool:
        """A reader has appeared at some time."""
        return bool(self._writer.get_status_changes() & DDSStatus.PublicationMatched)

    def await_reader(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not self.has_been_heard:
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL)
        return True


class DdsBus:
    def __init__(
        self, interface: str, domain: int, variant: Variant, services: Iterable[str] = ()
    ) -> None:
        self._kinds = _types(variant)
        for service in services:
            self._kinds.update(zip(rpc_topics(service), (idl.Request, idl.Response), strict=True))
        for kind in self._kinds.values():
            idl.require_vendor_type(kind)
        inner = _ON_LOOPBACK if interface == LOOPBACK else _ON_NETWORK.format(quoteattr(interface))
        config = f'<CycloneDDS><Domain Id="any">{inner}</Domain></CycloneDDS>'
        try:
            self._domain = _DOMAINS.get((interface, domain))
            if self._domain is None:
                self._domain = _DOMAINS[interface, domain] = Domain(domain, config)
            self._participant = DomainParticipant(domain)
        except (DDSException, UnicodeError) as error:
            raise DriverError(
                f"DDS cannot start on {interface}, domain {domain} ({one_line(error)}); "
                "check that the interface is up and has an address"
            ) from None
        self._topics: dict[str, Any] = {}

    def reader(self, topic: str, depth: int = 1) -> Reader:
        return Reader(self._participant, self._topic(topic), depth)

    def writer(self, topic: str, depth: int = 1) -> Writer:
        return Writer(self._participant, self._topic(topic), depth)

    def published_types(self, topic: str) -> set[str]:
        """The names of the types that anyone offers on a topic."""
        offers = BuiltinDataReader(self._participant, BuiltinTopicDcpsPublication).read(4096)
        return {each.type_name for each in offers if getattr(each, "topic_name", "") == topic}

    def close(self) -> None:
        """Its readers and writers end with it."""
        if self._participant is not None:
            idl.delete(self._participant)
        self._participant = self._domain = None

    def _topic(self, name: str) -> Any:
        if name not in self._topics:
            self._topics[name] = Topic(self._participant, name, self._kinds[name])
        return self._topics[name]


class StateStream:
    """A CRC of zero means that the sender computes none, unless it has been seen to."""

    def __init__(self, bus: DdsBus, codec: Codec, *, check_crc: bool) -> None:
        self._reader = bus.reader(STATE)
        self._codec = codec
        self._check = seal_checker()
        self._check_crc = check_crc
        self.packet: bytes | None = None
        """The newest good state, however old."""
        self._decoded: Message | None = None
        self.unread = False
        """Set by each new state, for its user to clear."""
        self.sealed = False
        """A state has come with a correct CRC."""
        self.damaged = 0

    @property
    def newest(self) -> Message | None:
        """`packet`, decoded."""
        if self._decoded is None and self.packet is not None:
            self._decoded = self._codec.decode(self.packet)
        return self._decoded

    def receive(self) -> None:
        for sample in self._reader.take():
            seal = self._check(sample.packet, self._codec.size, self._codec.crc_order)
            self.sealed |= seal == INTACT and self._check_crc
            trusted = not self._check_crc or (seal == UNSEALED and not self.sealed)
            if seal == INTACT or (trusted and seal != MISFIT):
                self.packet = sample.packet
                self._decoded = None
                self.unread = True
            else:
                self.damaged += 1

    def poll(self) -> Message | None:
        self.receive()
        return self.newest

    def close(self) -> None:
        self._reader.close()

    def await_first(self, timeout: float) -> Message | None:
        deadline = time.monotonic() + timeout
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(POLL)
        return self.newest
