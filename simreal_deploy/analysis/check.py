"""All that can be found out about a bundle before torque is on."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.analysis.rehearsal import Rehearsal, rehearse_switch
from simreal_deploy.analysis.robot_fit import robot_fit
from simreal_deploy.analysis.timing import timing
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.rollout.cameras import unmounted
from simreal_deploy.rollout.switch import require_switchable
from simreal_deploy.rollout.termination import unfit_base
from simreal_deploy.traces.trace import Trace

WALKING_SPEED = 0.5  # m/s


def check(
    policy: Policy,
    interface: RobotInterface,
    trace: Trace | None,
    command: str,
    duration: float | None,
    first_run: float = 1.0,
    incoming: Policy | None = None,
) -> Iterator[Finding]:
    """`command` and `duration` are the rehearsal's; unset, they are chosen. 0 skips it.

    A switch to `incoming` is rehearsed too.
    """
    if incoming:
        require_switchable(policy, incoming)
    order = _command(policy, trace, command)
    mistakes = diagnose(policy, trace) if trace else []
    yield from robot_fit(policy, interface)
    if all(path.exists() for path in policy.bundle.references):
        yield Finding("ok", "reference", "this runtime reproduces the bundle's reference ticks")
    else:
        whose = "the residual" if policy.bundle.reference.exists() else "the bundle"
        yield Finding("warning", "reference", f"{whose} keeps none; --save-reference adds them")
    yield timing(policy)
    yield from mistakes
    sensors = profile_of(policy, simulated=True).sensors
    if trace and (trace.kp is None or trace.kd is None):
        yield Finding("warning", "trace", "it lacks kp or kd, so the gains are not all compared")
    if trace and sensors:
        text = f"it gives {listed(sensors)} as measured, so `simulate` is not compared"
        yield Finding("warning", "trace", text)
    unplaced = unmounted(policy) + (unmounted(incoming) if incoming else [])
    if duration == 0:
        yield Finding("warning", "rehearsal", "skipped, as --duration is 0")
    elif unsimulated := [name for name in policy.inputs if name not in sensors]:
        text = f"not possible, as the simulator does not supply {listed(unsimulated)}"
        yield failure("rehearsal", f"{text}; add `simulate` to the input, or give --duration 0")
    elif unplaced and (policy.robot.floating or incoming):
        text = f"not possible, as the simulator does not know from where {listed(unplaced)} is seen"
        remedy = f"add `mount` and `fov` to images.{unplaced[0]}.camera, or give --duration 0"
        yield failure("rehearsal", f"{text}; {remedy}")
    elif order is None:
        yield failure("rehearsal", "not possible without a goal; give --command")
    elif unfit_base(policy):
        yield failure("rehearsal", "not possible on a fixed base")
    else:
        if unplaced:
            text = f"{listed(unplaced)} has no `mount`, so the policy is shown a plain grey image"
            yield Finding("warning", "rehearsal", f"{text}, and will move otherwise on a real one")
        traits = None if interface.simulator else interface.traits
        yield from Rehearsal(policy, order, traits, first_run).run(duration)
        if incoming:
            yield rehearse_switch(policy, incoming, order, traits, first_run)


def _command(policy: Policy, trace: Trace | None, text: str) -> Floats | None:
    steering = Steering(policy, text)
    if text:
        return steering.command(0.0)
    if trace and trace.command.shape[1] == len(steering.names):
        return np.asarray(trace.command[0])
    if policy.contract.command.kind == "twist":
        steering.set_twist(0.0, WALKING_SPEED, 0.0, 0.0)
    if steering.has_goal:
        return steering.command(0.0)
    try:
        return np.asarray(Commands(policy).of(0, range(1))[0])
    except InputError:  # it has no ranges to draw a goal from
        return None
