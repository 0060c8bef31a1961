"""What the console knows of the robot, from its slow topics."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from simreal_deploy.safety.profile import Profile, policy_name
from simreal_deploy.servo.messages import Report
from simreal_deploy.teleop.velocity import Ranges

STALE = 3.0  # s; reports come once a second


@dataclass
class RobotStatus:
    where: str
    mode: str = ""
    active: str = ""
    hardware: str = ""
    first_run: float = 1.0
    """The fraction of a velocity command that the policy is given."""
    needs_operator: bool = True
    """The keys' velocity holds only while keys are being pressed."""
    gantry: bool = False
    """The robot is simulated, and has one."""
    refusal: str = ""
    policies: dict[str, Ranges] = field(default_factory=dict)
    heard: float = -math.inf
    """When robot_node last reported."""
    _reports: dict[tuple[str, str], tuple[float, Report]] = field(default_factory=dict)
    _refusal_reported: str = ""

    def take_profile(self, text: str) -> None:
        try:
            profile = Profile.model_validate(json.loads(text))
        except (ValueError, RecursionError):
            return  # robot_node says what is wrong with it
        if profile.name == policy_name(profile.name):
            self.policies[profile.name] = profile.twist_range

    def take_report(self, now: float, hardware: str, report: Report) -> None:
        self._reports[report.name, hardware if report.name == "policy" else ""] = now, report
        if report.name == "guard":
            self.heard = now
            self.hardware = hardware
            refusal = report.values.get("last_refusal", "")
            if refusal != self._refusal_reported:
                self.refusal = self._refusal_reported = refusal

    def is_connected(self, now: float) -> bool:
        return now - self.heard < STALE

    def report(self, now: float, name: str) -> Report | None:
        """That of "policy" is from the one in control."""
        when, report = self._reports.get(
            (name, self.active if name == "policy" else ""), (0.0, None)
        )
        return report if now - when < STALE else None

    def reports(self, now: float) -> Iterator[Report]:
        return (report for when, report in self._reports.values() if now - when < STALE)

    @property
    def ranges(self) -> Ranges:
        """None unless a policy that takes a velocity is running."""
        return self.policies.get(self.active) if self.mode == "run" else None
