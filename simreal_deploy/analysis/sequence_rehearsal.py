"""Plays a file of commands on the simulated robot, before it is played on one that can break."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.policy.command_ramp import ACCELERATION
from simreal_deploy.policy.command_sequence import CommandSequence
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.cameras import unmounted
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.modes import Mode, Refusal
from simreal_deploy.sim.world import World

SETTLED = 3.0  # s of a row, after which holding it longer shows nothing more of its step
LONGEST = 300.0  # s of a rehearsal
DRAWS = (("", 0), ("realistic", 0), ("realistic", 1))  # each world, and its seed
_RAMP_IT = "change the velocities by at most {:g} m/s^2, {:g} m/s^2 and {:g} rad/s^2".format(
    *ACCELERATION
)


def has_steps(sequence: CommandSequence, first_run: float) -> bool:
    """Whether it changes a velocity faster than an operator's ramp would, before its last stop."""
    velocities = first_run * sequence.rows[sequence.ticks < sequence.stop_tick, :3]
    changes = np.abs(np.diff(velocities, axis=0, prepend=0.0))
    return bool((changes > 1.01 * ACCELERATION * sequence.period).any())


def rehearse_sequence(
    policy: Policy, sequence: CommandSequence, traits: DriverTraits, first_run: float
) -> list[str]:
    """Refuse steps that fell the simulated robot. Returns what to tell the user of the rest."""
    on_legs = policy.robot.floating and not policy.contract.guard.hanging
    if policy.contract.command.kind != "twist" or not (on_legs and has_steps(sequence, first_run)):
        return []
    sensors = profile_of(policy, simulated=True).sensors
    if lacking := [name for name in policy.inputs if name not in sensors] + unmounted(policy):
        problem = f"has steps, which cannot be rehearsed without a simulated {listed(lacking)}"
        raise InputError(f"{problem}; {_RAMP_IT}")
    lengths = np.minimum(np.diff(sequence.ticks, append=np.inf) * sequence.period, SETTLED)
    if lengths.sum() > LONGEST:
        problem = f"has steps, and takes over {LONGEST:g} s to rehearse"
        raise InputError(f"{problem}; split it, or {_RAMP_IT}")
    for world, seed in DRAWS:
        rollout = SingleRollout(policy, World.load(world), seed, traits=traits, first_run=first_run)
        try:
            failure = _play(rollout, sequence, lengths)
        except Refusal as error:
            failure = f"before it starts ({error})"
        finally:
            policy.reset()
        if failure:
            where = f"the world {world}" if world else "the plain model"
            raise InputError(
                f"fails in a rehearsal in {where}, {failure}; hold each command for longer, lower "
                f"--first-run, or {_RAMP_IT}"
            )
    return [f"its steps are not ramped; they passed {len(DRAWS)} rehearsals in simulation"]


def _play(rollout: SingleRollout, sequence: CommandSequence, lengths: Floats) -> str:
    """Holds each row for its length, in s. Returns when and how it failed, if it did."""
    guard = rollout.guard
    while guard.mode is not Mode.RUN and not guard.fault:
        rollout.tick(sequence.rows[0], ramped=False)
    began = rollout.time
    for tick, row, end in zip(sequence.ticks, sequence.rows, np.cumsum(lengths), strict=True):
        while rollout.time - began < end - rollout.plant.period / 2 and guard.mode is Mode.RUN:
            rollout.tick(row, ramped=tick >= sequence.stop_tick)
        if guard.fault:
            return f"after its row at {tick * sequence.period:g} s ({guard.fault})"
    return ""
