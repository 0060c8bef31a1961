"""The policies of one run, as the user names them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.common.share import find_bundle, user_path
from simreal_deploy.policy.policy import Policy
from simreal_deploy.safety.profile import policy_name


class NamedPolicy(NamedTuple):
    name: str
    bundle: str

    @classmethod
    def parse(cls, text: str) -> "NamedPolicy":
        """From BUNDLE or NAME=BUNDLE."""
        named = re.fullmatch(r"([A-Za-z_]\w*)=(.+)", text, re.ASCII)
        if named and not user_path(text).exists():
            return cls(policy_name(named[1]), named[2])
        return cls(policy_name(find_bundle(text).resolve().name), text)

    def __str__(self) -> str:
        return f"{self.name}={self.bundle}"


def check_policies(
    entries: Sequence[NamedPolicy], policies: Sequence[Policy], then: str
) -> list[str]:
    """Refuse policies that cannot run together. Returns the assumptions."""
    names = [entry.name for entry in entries]
    if twice := repeated(names):
        raise InputError(f"two are called {twice}; name them, as in NAME=BUNDLE", field="policy")
    if policies[0].robot.floating and len({each.contract.guard.hanging for each in policies}) > 1:
        problem = "some are for a hanging robot, and some for the ground; run them apart"
        raise InputError(problem, field="policy")
    if then and then not in names:
        raise InputError(unknown("policy", then, names), field="then")
    ending = [
        name
        for name, policy in zip(names, policies, strict=True)
        if policy.motion_time is not None and name != then
    ]
    if then and not ending:
        raise InputError("no other policy has a motion that ends; leave it out", field="then")
    if ending and len(names) > 1 and not then:
        return [f"{', '.join(ending)} keeps control after its motion; --then names who takes over"]
    return []
