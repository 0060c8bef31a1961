"""Unitree's DDS types. All that relies on the internals of the cyclonedds binding is here."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from cyclonedds._clayer import ddspy_write
from cyclonedds.idl import make_idl_struct, types

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.unitree import layouts

# cyclonedds 11 announces uint8 in a way that crashes a 0.10.2 peer, such as the robot, as soon
# as the two discover each other. Its `byte` is what 0.10 calls uint8.
_OCTET = getattr(types, "byte", types.uint8)
_NUMBERS = {
    "u1": _OCTET,
    "u2": types.uint16,
    "u4": types.uint32,
    "i2": types.int16,
    "i4": types.int32,
    "f4": types.float32,
}
HASHES = {
    "go.LowCmd_": ("832876ceec9737d69f6ed62a3f63", "52cc8eb0d427d692aa2b20a90540"),
    "go.LowState_": ("853a99e23d0daa1610b65c526b40", "08f239c471d3a27e67e7c7723184"),
    "hg.LowCmd_": ("6569fc15f0d47aa8600b9e91fbbc", "42b0283aa7e1bb592ec898a0dbed"),
    "hg.LowState_": ("2f38296b52aa0230b92d378b1e39", "2be9706c9587e8d8afd8bfc6de7b"),
    "hg.IMUState_": ("fc687176651206558473df442280", "7d4166754177d86fa27cd25b0403"),
    "hg.BmsState_": ("4b98d809a63f63c7cb31a818506b", "0cdba6862498f554ba927ba18de0"),
    "api.Request_": ("cba4dc965d393ada76b4de081925", "c47a4429fcbf539486498753c48f"),
    "api.Response_": ("48c997d379c3e18c530b5f8fe946", "d1c32cc02214901a464a6c51325d"),
}
"""The minimal and the complete XTypes hash of each type, as the vendor's SDK has them."""


def _hold_packet(sample: Any, packet: bytes, *_: object, **__: object) -> None:
    sample.packet = bytes(packet)


def _declare(name: str, members: dict[str, Any], *, raw: bool = False) -> Any:
    """With `raw`, bytes pass as they are: the binding's own codec takes 0.3 ms."""
    own = name.rpartition("::")[2]
    kind = make_idl_struct(own, name.replace("::", "."), members, dataclassify=not raw)
    if raw:  # not by a base class, which would become part of the type
        kind.__init__ = _hold_packet
        kind.serialize = lambda sample, *_, **__: sample.packet
        kind.deserialize = kind
    # A writer that leaves causes a sample with only a key, and these types have none.
    kind.deserialize_key = staticmethod(lambda *_, **__: None)
    return kind


def _member(kind: np.dtype[Any]) -> Any:
    if kind.subdtype:
        return types.array[_member(kind.base), kind.shape[0]]
    return raw_type(kind) if kind.names else _NUMBERS[f"{kind.kind}{kind.itemsize}"]


@functools.cache
def raw_type(struct: layouts.Struct) -> Any:
    """The type of a struct. A sample is made from its CDR bytes, and has them as `packet`."""
    members = {name: _member(struct[name]) for name in struct.names or ()}
    return _declare(layouts.TYPE_NAMES[struct], members, raw=True)


def _api(name: str, /, **members: Any) -> Any:
    return _declare(f"unitree_api::msg::dds_::{name}_", members)


Identity = _api("RequestIdentity", id=types.int64, api_id=types.int64)
Lease = _api("RequestLease", id=types.int64)
RequestPolicy = _api("RequestPolicy", priority=types.int32, noreply=bool)
RequestHeader = _api("RequestHeader", identity=Identity, lease=Lease, policy=RequestPolicy)
Request = _api("Request", header=RequestHeader, parameter=str, binary=types.sequence[_OCTET])
Status = _api("ResponseStatus", code=types.int32)
ResponseHeader = _api("ResponseHeader", identity=Identity, status=Status)
Response = _api("Response", header=ResponseHeader, data=str, binary=types.sequence[_OCTET])


def request(number: int, api: int, parameter: str = "{}") -> Any:
    header = RequestHeader(Identity(number, api), Lease(0), RequestPolicy(0, False))
    return Request(header, parameter, [])


def response(to: Any, status: int, data: str = "") -> Any:
    return Response(ResponseHeader(to.header.identity, Status(status)), data, [])


def hashes(kind: Any) -> tuple[str, str]:
    info = kind.__idl__.get_type_info()
    minimal, complete = (
        bytes(each.typeid_with_size.type_id.value).hex() for each in (info.minimal, info.complete)
    )
    return minimal, complete


def require_vendor_type(kind: Any) -> None:
    name = kind.__idl_typename__.replace("::", ".")
    if hashes(kind) != HASHES.get(name.removeprefix("unitree_").replace(".msg.dds_", "")):
        raise DriverError(
            f"this cyclonedds announces {name} differently from Unitree's, which can crash the "
            "robot's software, so nothing was connected; install cyclonedds 0.10.x or 11.0"
        )


def raw_writer(writer: Any) -> Callable[[bytes], int]:
    """`writer.write` for CDR bytes of whole words. A negative result is an error's code."""
    return functools.partial(ddspy_write, writer._ref)


def delete(entity: Any) -> None:
    """With all that belongs to it. The binding has no way but the destructor, which runs once."""
    entity.__del__()
