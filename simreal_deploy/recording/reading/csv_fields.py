"""Which topic and message field each column of a CSV file from PlotJuggler or rostopic holds.

PlotJuggler: `__time,/joint_states/knee/position,/imu/orientation/x,/arm/commands/data[0]`
The same from 3.17 on, but with `time`, or in a file for each topic: `time,knee/position`
`rostopic echo -p`: `%time,field.header.stamp,field.name0,field.position0`
"""

import collections
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading import roles
from simreal_deploy.recording.reading.csv_header import Heading

PLOTJUGGLER_TIMES = ("__time", "time")
ROSTOPIC_TIME = "%time"
MAX_MISSING = 100  # of an array's entries, which are all kept as NaN
_FIELD = re.compile(
    r"""(?P<topic>.*?)/(?:
        header/(?P<stamp>stamp(?:/sec|/nanosec|/nsec)?)
      | (?P<vector>(?:pose/){1,2}(?:position|orientation) | (?:twist/){0,2}(?:linear|angular)
            | orientation | angular_velocity | linear_acceleration) / (?P<axis>[wxyz])
      | (?P<array>name | joint_names | position | velocity | effort | data | orientation_covariance
            | (?:reference|feedback|output|desired|actual)/(?:positions|velocities|effort))
        [/.]?\[?(?P<index>\d{1,4})(?:;0)?\]?
      | (?P<joint>[^/]+) / (?P<quantity>position|velocity|effort)
      | (?P<text>child_frame_id)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_JOINT_STATES = re.compile(r"(.*?/joint_states)/(.+)", re.IGNORECASE)
AXES = {"orientation": "wxyz"} | dict.fromkeys(
    ("position", "linear", "angular", "angular_velocity", "linear_acceleration"), "xyz"
)


@dataclass
class TopicColumns:
    """Each is by the field's name in a `Block`, and gives the column of each of its parts."""

    vectors: dict[str, dict[str, int]] = field(default_factory=dict)
    arrays: dict[str, dict[int, int]] = field(default_factory=dict)
    joints: dict[str, dict[str, int]] = field(default_factory=dict)
    """PlotJuggler names the joints of a JointState in its headings."""
    stamp: dict[str, int] = field(default_factory=dict)
    texts: dict[str, dict[int, int]] = field(default_factory=dict)

    @property
    def values(self) -> list[int]:
        """The columns with numbers, other than stamps."""
        named = [*self.vectors.values(), *self.joints.values()]
        places = [place for parts in named for place in parts.values()]
        return places + [place for parts in self.arrays.values() for place in parts.values()]

    @property
    def all(self) -> list[int]:
        texts = [place for parts in self.texts.values() for place in parts.values()]
        return [*self.values, *self.stamp.values(), *texts]

    @property
    def message_type(self) -> str | None:
        vectors = self.vectors.keys()
        if self.joints or self.arrays.keys() & {"position", "velocity", "effort"}:
            return roles.JOINT_STATE
        if any("." in key for key in self.arrays):
            return roles.CONTROLLER_STATE
        if "data" in self.arrays:
            return roles.ARRAY
        if vectors & {"linear", "angular"}:
            return roles.TYPES[roles.ODOM if "position" in vectors else roles.CMD_VEL][0]
        if vectors & {"angular_velocity", "linear_acceleration"} or vectors == {"orientation"}:
            return roles.TYPES[roles.IMU][0]
        return None


def is_header(cells: Sequence[str]) -> bool:
    lower = [cell.lower() for cell in cells]
    if ROSTOPIC_TIME in lower:
        return any(cell.startswith("field.") for cell in lower)
    if any(Heading.parse(cell).key == "joint_pos" for cell in cells):
        return False
    if "__time" in lower:
        return any("/" in cell or cell.startswith("data[") for cell in lower)
    return "time" in lower and any(_FIELD.fullmatch(f"/{cell}") for cell in lower)


def topic_columns(header: Sequence[str], unnamed: str, rostopic: bool) -> dict[str, TopicColumns]:
    """Of each topic whose type is known. `unnamed` is the topic of headings that name none."""
    topics: dict[str, TopicColumns] = collections.defaultdict(TopicColumns)
    for place, heading in enumerate(header):
        path = f"/{heading.lstrip('/')}"
        if rostopic:
            path = heading.lower().removeprefix("field").replace(".", "/")
        if not (found := _FIELD.fullmatch(path)) or (rostopic and found["topic"]):
            continue
        topic = found["topic"] or unnamed
        joint = found["joint"]
        if joint and (within := _JOINT_STATES.fullmatch(f"{topic}/{joint}")):
            topic, joint = within.groups()  # a joint's name may have slashes too
        if _put(topics[topic], found, joint, place) != place:
            raise InputError("heads two columns; keep one", field=heading)
        if int(found["index"] or 0) > len(header) + MAX_MISSING:
            raise InputError("lacks the entries before it; export the whole array", field=heading)
    return {name: columns for name, columns in topics.items() if columns.message_type}


def _put(columns: TopicColumns, found: re.Match[str], joint: str, place: int) -> int:
    """The column that now has this field, which is an earlier one if there was any."""
    if found["stamp"]:
        return columns.stamp.setdefault(found["stamp"].lower().rpartition("/")[2], place)
    if found["vector"]:
        parts = columns.vectors.setdefault(found["vector"].lower().rpartition("/")[2], {})
        return parts.setdefault(found["axis"].lower(), place)
    if joint:
        return columns.joints.setdefault(found["quantity"].lower(), {}).setdefault(joint, place)
    key = (found["array"] or found["text"]).lower().replace("/", ".")
    group = columns.texts if found["text"] or "name" in key else columns.arrays
    return group.setdefault(key, {}).setdefault(int(found["index"] or 0), place)
