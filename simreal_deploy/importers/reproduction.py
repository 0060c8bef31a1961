"""With images, a trace cannot give the conventions. It tests those that the files give."""

import numpy as np

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.state import RobotState
from simreal_deploy.traces.trace import Trace

TOLERANCE = 5e-3  # of the largest value, or of 1; a GPU's convolutions are off by about 1e-3
MAX_INFERRED = 1024  # values of one input, each of which is tried against each observed column


def is_inferable(trace: Trace) -> bool:
    """A small grid, such as a height scan, is an input like any other."""
    grids = [trace.inputs[name] for name in trace.shapes]
    return all(each.shape[1] <= MAX_INFERRED and np.isfinite(each).all() for each in grids)


def require_inferable(trace: Trace) -> None:
    if not is_inferable(trace):
        raise InputError(
            "is an image, whose camera and steps cannot be inferred; put the run's params/ "
            "beside the network, or write the policy.yaml and test it with `check --trace`",
            file=trace.path,
            field=listed(f"input.{name}" for name in trace.shapes),
        )


def require_reproduced(policy: Policy, trace: Trace) -> None:
    def refusal(key: str, problem: str) -> InputError:
        remedy = "import without --trace; `simreal check --trace` then names the mistake"
        return InputError(f"{problem}; {remedy}", file=trace.path, field=key)

    if lacking := trace.lacking(policy.needs, [*policy.inputs, *policy.images]):
        problem = "is read by the policy, but missing; log it too"
        raise InputError(problem, file=trace.path, field=listed(lacking))
    for key, size in (("observation", policy.observation.size), ("action", policy.action.size)):
        if (logged := getattr(trace, key).shape[1]) != size:
            raise refusal(key, f"has {logged} values, and the export's files give {size}")
    if abs(policy.period / trace.period - 1) > 2e-3:
        raise refusal("time", f"is at {1 / trace.period:.4g} Hz, not {policy.contract.rate:g}")
    state = RobotState.zeros(policy.robot)
    rows = []
    for tick in range(trace.ticks):
        trace.fill(state, tick)
        logged = trace.command[tick], trace.observation[tick], trace.action[tick]
        observation, action, motors = policy.follow(state, *logged)
        rows.append((observation, action, motors.target_pos))
    policy.reset()
    for key, own in zip(
        ("observation", "action", "target_pos"), zip(*rows, strict=True), strict=True
    ):
        wanted = getattr(trace, key)
        errors = np.where(np.isnan(wanted), 0.0, np.abs(np.array(own) - wanted))
        sizes = np.abs(np.nan_to_num(wanted)).max(axis=0, initial=1.0)
        if not (errors <= TOLERANCE * sizes).all():
            raise refusal(key, f"is up to {errors.max():.2g} off what the export's files give")
