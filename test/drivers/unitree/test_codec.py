import numpy as np
import pytest
from cyclonedds.idl import types

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.drivers.unitree import bus, codec, crc, idl
from simreal_deploy.drivers.unitree.emulated_controller import EmulatedController
from simreal_deploy.drivers.unitree.remote import AT_REST, Receiver, decode_remote, encode_remote
from simreal_deploy.drivers.unitree.variants import VARIANTS

CODECS = {
    "go_lowcmd": codec.GO_COMMAND,
    "go_lowstate": codec.GO_STATE,
    "hg_lowcmd": codec.HG_COMMAND,
    "hg_lowstate": codec.HG_STATE,
}


def judged(own, packet):
    return crc.seal_checker()(packet, own.size, own.crc_order)


def fill(message, fields):
    assert list(fields) == list(message.dtype.names)
    for name, value in fields.items():
        if isinstance(value, dict):
            fill(message[name], value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            for each, entry in zip(message[name], value, strict=True):
                fill(each, entry)
        else:
            message[name] = value
    return message


@pytest.mark.parametrize("name", CODECS)
def test_every_vector_is_encoded_and_decoded_as_the_vendor_does(wire, name):
    own = CODECS[name]
    file = wire(name)
    assert own.name == file["type_name"]
    for vector in file["vectors"]:
        message = fill(own.blank(), vector["fields"] | {"crc": 0})
        assert message.tobytes()[:-4].hex() == vector["crc_input_hex"]
        assert own.encode(message).hex() == vector["cdr_hex"]
        decoded = own.decode(bytes.fromhex(vector["cdr_hex"]))
        assert decoded == fill(own.blank(), vector["fields"])
        assert judged(own, bytes.fromhex(vector["cdr_hex"])) == crc.INTACT


@pytest.mark.parametrize("own", CODECS.values(), ids=CODECS)
def test_another_length_or_encoding_is_rejected(own):
    packet = own.encode(own.blank())
    for other in (packet[:-4], packet + bytes(4), b"\0\0" + packet[2:], b"\0\7" + packet[2:], b""):
        assert own.decode(other) is None


def test_what_is_in_the_padding_does_not_reach_the_crc():
    packet = bytearray(codec.GO_STATE.encode(codec.GO_STATE.blank()))
    packet[82] = packet[129] = 0xFF
    assert judged(codec.GO_STATE, bytes(packet)) == crc.INTACT
    packet[81] = 0xFF
    assert judged(codec.GO_STATE, bytes(packet)) == crc.DAMAGED


def test_types_have_the_vendors_hashes(wire):
    kinds = {own.name: idl.raw_type(own.struct) for own in CODECS.values()}
    kinds |= {f"unitree_api::msg::dds_::{k.__name__}": k for k in (idl.Request, idl.Response)}
    stated = wire("type_ids")["types"]
    assert {name: idl.hashes(kind) for name, kind in kinds.items()} == {
        name: (each["minimal"], each["complete"]) for name, each in stated.items()
    }


def test_a_type_that_could_crash_the_robot_is_refused_before_dds_starts(monkeypatch):
    monkeypatch.setitem(idl._NUMBERS, "u1", types.int8)
    monkeypatch.setattr(idl, "raw_type", idl.raw_type.__wrapped__)
    monkeypatch.setattr(bus, "Domain", lambda *_: pytest.fail("DDS was started"))
    with pytest.raises(DriverError, match="nothing was connected"):
        bus.DdsBus("lo", 231, VARIANTS["go2"])


def test_every_rpc_vector(wire):
    asked = idl.request(1234567890123, 0)
    for vector in wire("motion_switcher")["vectors"]:
        fields = vector["fields"]
        packet = bytes.fromhex(vector["cdr_hex"])
        asked.header.identity.api_id = api = fields["header"]["identity"]["api_id"]
        if "parameter" in fields:
            ours = idl.request(1234567890123, api, fields["parameter"])
        else:
            ours = idl.response(asked, fields["header"]["status"]["code"], fields["data"])
        assert vector["topic"] == bus.rpc_topics("motion_switcher")["data" in fields]
        assert ours.serialize().ljust(len(packet), b"\0") == packet
        assert type(ours).deserialize(packet).header == ours.header


def test_the_emulated_switcher_answers_with_the_vectors(wire):
    packets = {v["name"]: bytes.fromhex(v["cdr_hex"]) for v in wire("motion_switcher")["vectors"]}
    controller = EmulatedController(lambda: None, lambda: None)
    for question, answer in (
        ("check_mode", "check_mode_active"),
        ("release_mode", "release_ok"),
        ("check_mode", None),  # busy
        ("check_mode", "check_mode_released"),
        ("select_mode", None),
        ("check_mode", "check_mode_active"),
    ):
        request = idl.Request.deserialize(packets[f"{question}_request"])
        response = controller.answer("motion_switcher", request)
        assert answer is None or response.serialize() == packets[f"{answer}_response"]


def test_every_remote_vector(wire):
    for vector in wire("wireless_remote")["vectors"]:
        sticks = tuple(vector["axes"][name] for name in ("Lx", "Ly", "Rx", "Ry"))
        buttons = frozenset(name.lower().replace("f3", "f2") for name in vector["pressed"])
        assert decode_remote(bytes.fromhex(vector["hex"])) == Remote(sticks, buttons)
        assert encode_remote(Remote(sticks, buttons)).hex() == vector["hex"]


def test_a_remote_is_lost_after_three_seconds_of_zeros():
    receiver = Receiver()
    held = Remote((0.5, 0.0, 0.0, 0.0), frozenset({"a"}))
    assert receiver.update(bytes(40), 0.0) is None
    assert receiver.update(encode_remote(held), 1.0) == held
    assert receiver.update(bytes(40), 3.9) == AT_REST
    assert receiver.update(bytes(40), 4.1) is None
    assert receiver.update(encode_remote(AT_REST), 9.0) == AT_REST


def test_a_stick_is_bounded_and_a_number():
    assert decode_remote(encode_remote(AT_REST._replace(sticks=(7, 0, 0, 0)))).sticks[0] == 1
    broken = Remote((np.nan, 1, 0, 0), frozenset({"b"}))
    assert decode_remote(encode_remote(broken)) == broken._replace(sticks=AT_REST.sticks)
