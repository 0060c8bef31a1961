"""What the policy in control sees. It comes straight from that policy's ring, and not by DDS."""

import collections
import html
import math
import os
import time
from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.byte_ring import RingReader
from simreal_deploy.common.link import Link
from simreal_deploy.pages.chart import Interval
from simreal_deploy.pages.pictures import pictures_html
from simreal_deploy.pages.sighting import Sight
from simreal_deploy.policy.images.record import ImageChannel, StoredFrame
from simreal_deploy.ros.config.claim import policy_address
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.payloads import IMAGE_PART, Answer, TickLayout

SIDE = 200  # pixels; a picture has half of the panel's width
HISTORY = 30.0  # s that the lines and the scales cover
MOST_CPU = 0.05  # of a core; large frames are shown less often
STALE = 1.0  # s without a tick


def _text(text: str, style: str = "quiet") -> str:
    return f'<div class="{style}">{html.escape(text)}</div>' if text else ""


def _sparkline(label: str, points: Sequence[tuple[float, float]], top: float, now: float) -> str:
    """The last `HISTORY` seconds, from 0 to `top`."""
    places = " ".join(
        f"{100 * (1 - (now - at) / HISTORY):.1f},{21 - 20 * min(value / top, 1):.1f}"
        for at, value in points
    )
    return (
        f"<div>{_text(label, '')}"
        '<svg viewBox="0 0 100 22" preserveAspectRatio="none" width="100%" height="26" '
        f'style="background:#f1f3f5"><polyline points="{places}" fill="none" stroke="#1c7ed6" '
        'stroke-width="1.5" vector-effect="non-scaling-stroke"/></svg></div>'
    )


class _Camera:
    def __init__(self, channel: ImageChannel, layout: TickLayout) -> None:
        self._channel = channel
        self._sight = Sight(channel.spec, SIDE)
        sizes = layout.records[0]
        before = list(sizes.values())[: list(sizes).index(IMAGE_PART + channel.name)]
        self._age_offset = 8 * (sum(before) + 1)
        self._oldest: float | None = None
        """s, of the ticks since the last drawing."""
        self._newest: StoredFrame | None = None
        self._drawn = -1
        self._pictures = ""
        self._ages: collections.deque[tuple[float, float]] = collections.deque()
        self._qualities: collections.deque[tuple[float, float]] = collections.deque()
        self._scales: collections.deque[tuple[float, tuple[Interval, Interval]]]
        self._scales = collections.deque()

    def take_tick(self, record: bytes) -> None:
        age = float(np.frombuffer(record, float, 1, self._age_offset)[0])
        self._oldest = max(age, self._oldest or 0.0)

    def take_frame(self, frame: StoredFrame) -> None:
        if self._newest is None or frame.stamp > self._newest.stamp:
            self._newest = frame

    def html(self, ring: RingReader, now: float) -> str:
        for history in (self._ages, self._qualities, self._scales):
            while history and history[0][0] < now - HISTORY:
                history.popleft()
        if self._oldest is not None:
            self._ages.append((now, self._oldest))
            self._oldest = None
        self._draw(ring, now)
        if not self._pictures:
            return _text(f"{self._channel.name}: shown once the policy runs.")
        lines = []
        if ages := self._ages:
            most = self._channel.spec.max_age
            label = f"Age {1e3 * ages[-1][1]:.0f} of {1e3 * most:.0f} ms"
            lines.append(_sparkline(label, ages, most, now))
        if qualities := self._qualities:
            label = f"{self._sight.quality_name.capitalize()} {qualities[-1][1]:.0f}%"
            lines.append(_sparkline(label, qualities, 100.0, now))
        ticking = ages and ages[-1][0] > now - STALE
        note = "" if ticking else "The policy does not run; this was its last frame."
        charts = f'<div class="pictures">{"".join(lines)}</div>'
        return _text(note, "warn") + self._pictures + charts + _text(self._sight.key)

    def _draw(self, ring: RingReader, now: float) -> None:
        channel = self._channel
        frame = self._newest
        if frame is None or frame.stamp == self._drawn:
            return
        if (data := ring.read(frame.position, channel.frame_bytes)) is None:
            return
        self._drawn = frame.stamp
        pixels = channel.pixels(data)
        sighting = self._sight.of(pixels)
        self._qualities.append((now, self._sight.quality(pixels)))
        self._scales.append((now, self._sight.scales([sighting])))
        ends = np.array([scales for _, scales in self._scales])
        depths, seen = zip(ends[..., 0].min(axis=0), ends[..., 1].max(axis=0), strict=True)
        self._pictures = pictures_html(self._sight.pictures(sighting, (depths, seen), channel.name))


class SightView:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._profile: Profile | None = None
        self._link: Link | None = None
        self._ring: RingReader | None = None
        self._cameras: list[_Camera] = []
        self._shown = ""
        self._due = -math.inf

    def follow(self, profile: Profile | None) -> None:
        """Take what this policy has sent. Without one, no policy sends us anything."""
        if (profile and profile.token) != (self._profile and self._profile.token):
            self.close()
            if profile:
                self._link = Link.connect(policy_address(profile.token, self._namespace))
        self._profile = profile
        while self._link and (message := self._link.receive_ready()) is not None:
            if isinstance(message, TickLayout) and not message.images:
                self.close()
            elif isinstance(message, TickLayout):
                self._ring = RingReader(self._link.descriptor)
                self._cameras = [_Camera(channel, message) for channel in message.images]
            elif isinstance(message, StoredFrame):
                self._cameras[message.image].take_frame(message)
            elif isinstance(message, Answer) and message.record:
                for camera in self._cameras:
                    camera.take_tick(message.record)

    def html(self) -> str:
        """Empty for a policy without a camera."""
        if self._ring and (now := time.monotonic()) >= self._due:
            began = time.thread_time()
            self._shown = "".join(camera.html(self._ring, now) for camera in self._cameras)
            self._due = now + (time.thread_time() - began) / MOST_CPU
        problem = self._profile.camera_problem if self._profile else ""
        body = self._shown + _text(problem, "bad")
        return f'<div class="sr">{body}</div>' if body else ""

    def close(self) -> None:
        if self._link:
            if self._ring:
                os.close(self._link.descriptor)
            self._link.close()
        self._link = self._ring = None
        self._cameras = []
        self._shown = ""
        self._due = -math.inf
