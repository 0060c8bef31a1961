"""Many messages of one topic, as arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.recording.reading.storage import Times

_WRAPPERS = re.compile(r"^(?:(?:header|pose|twist)\.(?!covariance))+")


@dataclass(frozen=True)
class Block:
    """Each array has one row for each message. `block["position"]` is a field.

    | Type | Fields |
    | JointState | position, velocity, effort (n, joints), with `names` |
    | Imu | orientation (w x y z), angular_velocity, linear_acceleration |
    | Odometry | position, orientation, linear, angular |
    | Twist, TwistStamped | linear, angular |
    | Float64MultiArray | data, and each labelled part (n, size) |

    A header gives `frame_id`, as bytes. Other types' fields go by their dotted paths. A field that
    the messages leave empty, or that an Imu marks as absent, is not there.
    """

    topic: str
    log_time: Times
    publish_time: Times
    stamp: Times
    """The header's, or the part labelled `stamp`; 0 without either."""
    fields: dict[str, NDArray[Any]]
    texts: dict[str, list[str]]
    """What all its messages say alike, such as a String's `data`."""

    @classmethod
    def of(
        cls,
        topic: str,
        times: tuple[Times, Times],
        paths: dict[str, NDArray[Any]],
        texts: dict[str, list[str]],
    ) -> "Block":
        """From the fields that a `MessageLayout` reads."""
        fields = {_WRAPPERS.sub("", path): values for path, values in paths.items() if values.size}
        stamp = np.zeros_like(times[0])
        if "stamp.sec" in fields and "stamp.nanosec" in fields:
            stamp = fields.pop("stamp.sec").astype(np.int64) * NANOSECONDS
            stamp += fields.pop("stamp.nanosec")
        for name in ("orientation", "angular_velocity", "linear_acceleration"):
            covariance = fields.get(f"{name}_covariance")
            if covariance is not None and (covariance[:, 0] == -1).all():
                fields.pop(name, None)
        if (labels := texts.get("layout.dim.label")) and "data" in fields:
            sizes = fields["layout.dim.size"]
            data = fields["data"]
            if (sizes == sizes[0]).all() and sizes[0].sum() == data.shape[1]:
                parts = np.split(data, np.cumsum(sizes[0], dtype=np.intp)[:-1], axis=1)
                fields = dict(zip(labels, parts, strict=True)) | {"data": data}
            if "stamp" in fields and fields["stamp"].shape[1] == 2:
                with np.errstate(invalid="ignore"):
                    stamp = fields["stamp"].astype(np.int64) @ np.array([NANOSECONDS, 1])
        return cls(topic, *times, stamp, fields, texts)

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """Of blocks that have one `form`."""
        first = blocks[0]
        if len(blocks) == 1:
            return first
        log_time, publish_time, stamp = (
            np.concatenate([getattr(block, name) for block in blocks])
            for name in ("log_time", "publish_time", "stamp")
        )
        fields = {key: np.concatenate([block[key] for block in blocks]) for key in first.fields}
        return cls(first.topic, log_time, publish_time, stamp, fields, first.texts)

    @property
    def names(self) -> list[str]:
        return self.texts.get("name") or self.texts.get("joint_names", [])

    @property
    def form(self) -> tuple[Any, ...]:
        shapes = tuple((key, values.shape[1:]) for key, values in self.fields.items())
        return shapes, tuple((key, *texts) for key, texts in self.texts.items())

    def __len__(self) -> int:
        return len(self.log_time)

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.fields[field]

    def rows(self, which: slice | NDArray[Any]) -> "Block":
        return replace(
            self,
            log_time=self.log_time[which],
            publish_time=self.publish_time[which],
            stamp=self.stamp[which],
            fields={key: values[which] for key, values in self.fields.items()},
        )
