"""Where each of a policy's images comes from."""

import re
from collections.abc import Container, Mapping
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, listed, unknown
from simreal_deploy.drivers.topic_sensors import SIM
from simreal_deploy.policy.images.spec import ImageSpec
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot_file import CameraSettings
from simreal_deploy.safety.profile import policy_name

_TRANSPORT = re.compile(r"/compressed(Depth)?$")
_TOPIC = re.compile(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


class CameraSource(NamedTuple):
    name: str
    """The image's, in its bundle."""
    spec: ImageSpec
    topic: str
    camera_info: str = ""
    """Empty: beside the topic."""
    settings: CameraSettings = CameraSettings()
    simulated: bool = False

    @property
    def info_topic(self) -> str:
        """As image_transport has it: /a/image and /a/image/compressed share /a/camera_info."""
        folder, slash, _ = _TRANSPORT.sub("", self.topic).rpartition("/")
        return self.camera_info or f"{folder}{slash}camera_info"

    def describe(self) -> str:
        if self.simulated:
            return f"image {self.name} is simulated, on {self.topic}"
        optics = f"cropped by {self.info_topic}" if self.spec.camera.fov else "only scaled"
        stated = self.settings.model_dump(exclude_defaults=True, exclude={"topic", "camera_info"})
        settings = "".join(f", {key}: {str(value).lower()}" for key, value in stated.items())
        return f"image {self.name} is read from {self.topic}, and {optics}{settings}"

    def in_simulation(self, namespace: str, standby: str) -> "CameraSource":
        """Under sim/, lest a rehearsal's images reach a real robot, or mix with its camera's.

        `standby` is the policy's name, unless it is the run's first.
        """
        home = namespace.strip("/")
        own = _TRANSPORT.sub("", self.topic).strip("/").removeprefix(f"{home}/")
        topic = "/" + "/".join(filter(None, [home, SIM, standby, own]))
        return CameraSource(self.name, self.spec, topic, simulated=True)


def staged_sources(
    real: list[CameraSource], given: Container[str], namespace: str, standby: str
) -> list[CameraSource]:
    """For a simulated robot. Cameras that would share a CameraInfo topic take their own names."""
    rendered = [each for each in real if each.spec.camera.mount and each.name not in given]
    simulated = {each.name: each.in_simulation(namespace, standby) for each in rendered}
    if len({each.info_topic for each in simulated.values()}) < len(simulated):
        renamed = (each._replace(topic=_usual_topic(each.name)) for each in rendered)
        simulated = {each.name: each.in_simulation(namespace, standby) for each in renamed}
    return [simulated.get(each.name, each) for each in real]


def _usual_topic(name: str) -> str:
    return f"{policy_name(name)}/image"


def parse_cameras(text: str) -> dict[str, str]:
    """By image, from words such as `depth=/d435/depth/image_rect_raw`, or a name alone."""
    return {name: topic for name, _, topic in (word.partition("=") for word in text.split())}


def check_cameras(policies: list[Policy], text: str) -> list[str]:
    """Gives a line on each of the robot file's cameras that may be a misspelt one."""
    given = parse_cameras(text)
    known = dict.fromkeys(name for policy in policies for name in policy.images)
    for name in given.keys() - known.keys():
        problem = f"{unknown('image', name, known)}; write NAME=TOPIC"
        raise InputError(problem, field="camera")
    for policy in policies:
        real_sources(policy, given)
    stated = policies[0].robot.file.cameras
    if unset := [name for name in known if name not in stated]:
        return [
            f"the robot file's cameras.{name} is of no image, and does not apply to {listed(unset)}"
            for name in stated
            if name not in known
        ]
    return []


def real_sources(policy: Policy, given: Mapping[str, str]) -> list[CameraSource]:
    """A topic is the run's option, or the robot file's, or the bundle's, or NAME/image."""
    robot = policy.robot
    sources = []
    for name, frames in policy.images.items():
        spec = frames.spec
        settings = robot.file.cameras.get(name, CameraSettings())
        choices = (
            (given.get(name), None, None, "camera"),
            (settings.topic, settings.camera_info, robot.path, f"cameras.{name}"),
            (spec.topic, spec.camera_info, policy.bundle.path, f"images.{name}"),
        )
        topic = info = ""
        for its_topic, its_info, file, field in choices:
            for text in filter(None, (its_topic, its_info)):
                if not _TOPIC.fullmatch(text):
                    problem = f"{text!r} is no ROS name; use letters, digits, _ and /"
                    raise InputError(problem, file=file, field=field)
            if not topic or its_topic in (None, topic):  # another topic's CameraInfo is not ours
                info = info or its_info or ""
            topic = topic or its_topic or ""
        topic = topic or _usual_topic(name)
        sources.append(CameraSource(name, spec, topic, info, settings))
    return sources
