"""The policies that have introduced themselves. Each is a process of its own."""

import contextlib
import math
import time

from simreal_deploy.common.chords import WALK
from simreal_deploy.common.errors import listed, unknown
from simreal_deploy.safety.modes import Refusal
from simreal_deploy.safety.profile import Profile

ALIVE_PERIOD = 0.2  # s between a policy's signs of life
ALIVE_TIMEOUT = 1.0  # s


class Roster:
    def __init__(self) -> None:
        self.first: Profile | None = None
        """The one that `stand` and `start` are for."""
        self._standing_by: dict[str, Profile] = {}
        self._heard: dict[int, float] = {}

    def add(self, profile: Profile) -> None:
        if not profile.standby:
            self.first = profile
        elif self.first and self.first.name == profile.name:
            raise Refusal(f"two policies are called {profile.name}; give one another name")
        else:
            self._standing_by[profile.name] = profile
        self.hear(profile.token)

    def hear(self, token: int) -> None:
        if any(each.token == token for each in self._profiles().values()):
            self._heard[token] = time.monotonic()

    def ready(self, name: str) -> Profile:
        """The policy of this name, if it could take over now."""
        profiles = self._profiles()
        if name not in profiles:
            raise Refusal(unknown("policy", name, profiles))
        if time.monotonic() - self._heard.get(profiles[name].token, -math.inf) > ALIVE_TIMEOUT:
            raise Refusal(f"the policy_node of {name} has frozen or ended")
        if problem := profiles[name].camera_problem:
            raise Refusal(f"{name} cannot see: {problem}")
        return profiles[name]

    def walker(self) -> Profile | None:
        """A live policy that follows velocities: the first one, if it does."""
        others = sorted(self._standing_by.values(), key=lambda each: each.chord != WALK)
        for profile in (self.first, *others):
            if profile and profile.twist_range is not None:
                with contextlib.suppress(Refusal):
                    return self.ready(profile.name)
        return None

    def bound_to(self, chord: str) -> Profile | None:
        """The policy that this chord switches to, if it is in use."""
        if chord == WALK:
            if walker := self.walker():
                return walker
            raise Refusal("no policy that walks is running")
        bound = [each for each in self._profiles().values() if each.chord == chord]
        if len(bound) > 1:
            names = listed([each.name for each in bound])
            raise Refusal(f"it is the chord of {names}; give each its own")
        return bound[0] if bound else None

    def _profiles(self) -> dict[str, Profile]:
        return self._standing_by | ({self.first.name: self.first} if self.first else {})
