"""What a user may ask of the twins, checked before any process starts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from simreal_deploy.analysis.twin.follow import LEASH, Follower
from simreal_deploy.analysis.twin.twin import Twin
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.binding import rest_commands
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.in_context.online import Online


class TwinOptions(NamedTuple):
    twin: bool
    twin_world: str
    estimator: str
    follow_twin: bool
    twin_leash: float
    """rad, or 0 for the default."""

    def check(
        self, robot: Robot, policies: Sequence[Policy], signals: Collection[str]
    ) -> list[str]:
        """Refuse a twin that could not start. Returns the assumptions."""
        for field, user, wanted in (
            ("twin_world", "--twin or --follow-twin", self.twin or self.follow_twin),
            ("estimator", "--twin", self.twin),
            ("twin_leash", "--follow-twin", self.follow_twin),
        ):
            if getattr(self, field) and not wanted:
                raise InputError(f"has no effect without {user}; add that", field=field)
        world = World.load(self.twin_world)
        notes = []
        if (self.twin or self.follow_twin) and not self.twin_world:
            notes.append("the twin is the model as it is; --twin-world tells it more")
        for policy in policies if self.follow_twin else ():
            notes += Follower(policy, world, self.twin_leash or LEASH).assumptions
        if self.twin:
            twin = Twin(robot, world, signals=signals)
            notes += twin.assumptions
            if self.estimator:
                online = Online.load(self.estimator, robot)
                online.attach(twin)
                notes += online.assumptions
                notes += [
                    f"the estimator pauses under {policy.bundle.folder.name}, whose gains are not "
                    "those that it was trained under"
                    for policy in policies
                    if not online.suits(rest_commands(policy.contract, robot)[0])
                ]
        return list(dict.fromkeys(notes))
