"""Which frames robot_state_publisher publishes for a URDF, and where that tree meets `odom`."""

from collections.abc import Collection
from xml.etree.ElementTree import Element

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot import tool_frame
from simreal_deploy.robot.loading import xml_tree
from simreal_deploy.robot.rotations import from_euler, inverse, rotate

IDENTITY = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)


def compose(first: Floats, second: Floats) -> Floats:
    """Of poses x y z, w x y z: `second` is in the frame that `first` places."""
    return np.array(tool_frame.compose(tuple(first), tuple(second)))


def _inverse_origin(joint: Element) -> Floats:
    origin = joint.find("origin")
    stated = {} if origin is None else origin.attrib
    xyz, rpy = (np.array(stated.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
    back = inverse(from_euler(rpy.reshape(3)))
    return np.array([*rotate(back, -xyz.reshape(3)), *back])


def _end(joint: Element, end: str) -> str:
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


class LinkTree:
    def __init__(self, urdf: str, measured: Collection[str] | None) -> None:
        """`measured` are the joints whose states it gets, or None for all of them."""
        robot = xml_tree.parse(urdf.encode())
        self.links = [link.get("name", "") for link in robot.findall("link")]
        if not self.links:
            raise InputError("has no link")
        self.published: set[str] = set()
        """The frames that it gives a parent."""
        self._parents: dict[str, tuple[str, Floats | None]] = {}
        for joint in robot.findall("joint"):
            kind = joint.get("type")
            if kind == "floating":
                continue
            child = _end(joint, "child")
            mimic = joint.find("mimic")
            names = {joint.get("name"), None if mimic is None else mimic.get("joint")}
            if kind == "fixed" or measured is None or not names.isdisjoint(measured):
                self.published.add(child)
            try:
                back = _inverse_origin(joint) if kind == "fixed" else None
            except ValueError:
                raise InputError("has an origin that is not three numbers", field=child) from None
            self._parents[child] = _end(joint, "parent"), back

    def top(self, link: str) -> tuple[str, Floats] | None:
        """The link's root and its pose in the link's frame; None if a joint moves between them."""
        pose = np.array(IDENTITY)
        for _ in self.links:
            if link not in self._parents:
                return link, pose
            link, back = self._parents[link]
            if back is None:
                break
            pose = compose(pose, back)
        return None

    @property
    def root(self) -> str:
        """That of the most links."""
        roots = [self._root_of(link) for link in self.links]
        return max(roots, key=roots.count)

    def _root_of(self, link: str) -> str:
        for _ in self.links:  # no more, in case the links form a loop
            if link not in self._parents:
                break
            link = self._parents[link][0]
        return link
