"""Chooses a network's history and sharing on held-back traces, and trains it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.command import KD, KP, TORQUE
from simreal_deploy.sim.net_file import ActuatorNet, NetInputLayout
from simreal_deploy.sysid.core.journal import Arrays
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import (
    history_ridge,
    history_scaling,
    least_squares,
    train,
)
from simreal_deploy.sysid.methods.actuator.traces import WARM_UP, JointSegment, hold_back, torques

MIN_JOINT_SAMPLES = 100
SPACINGS = (0.0, 0.005, 0.01, 0.02)  # s, each rounded to the logs' period
DEPTHS = (3, 5)
WORTH = 0.98  # of a simpler choice's error, which a richer one has to get under
NOMINAL = "PD law as commanded"
FITTED_LAW = "least-squares PD law"
LINEAR = "linear history"
PER_JOINT = "network for each joint"
SHARED = "shared network"

ByJoint = Mapping[str, Sequence[JointSegment]]
Errors = dict[str, Floats]
"""By joint, N m at each sample: predicted less logged."""


@dataclass(frozen=True)
class Learnt:
    data: bytes
    """The ONNX file, trained on all traces."""
    layout: NetInputLayout
    chosen: str
    held: ByJoint
    errors: dict[str, Errors]
    """By model, on `held`, after learning from the other traces alone."""
    notes: list[str]


def pooled(errors: Errors) -> float:
    """The root mean square over all joints' samples."""
    return float(np.sqrt(np.mean(np.concatenate(list(errors.values())) ** 2)))


def learn(
    traces: Sequence[JointSegment],
    seed: int = 0,
    effort: float = 1.0,
    advance: Callable[[float], None] = lambda _: None,
    remember: Callable[[Callable[[], Arrays]], Arrays] = lambda compute: compute(),
) -> Learnt:
    """`advance` is told each further share of the work done; `remember` is a workbench's."""
    whole, notes = _by_joint(traces)
    parts = {joint: hold_back(own) for joint, own in whole.items()}
    kept, held = ({joint: pair[side] for joint, pair in parts.items()} for side in (0, 1))
    layout = _choose_layout(whole, kept, held)
    errors = baselines(kept, held, layout)
    kinds = [SHARED, PER_JOINT] if len(whole) > 1 else [PER_JOINT]

    def compute(source: ByJoint, kind: str) -> Arrays:
        inputs = [np.vstack([t.history(layout.ages) for t in own]) for own in source.values()]
        outputs = [torques(own) for own in source.values()]
        net = train(
            inputs,
            outputs,
            history_ridge(layout.depth),
            history_scaling,
            shared=kind == SHARED,
            seed=seed,
            effort=effort,
            advance=lambda share: advance(share / (len(kinds) + 1)),
        )
        return {"onnx": np.frombuffer(to_onnx(net, layout), np.uint8)}

    def trained(source: ByJoint, kind: str) -> bytes:
        return remember(lambda: compute(source, kind))["onnx"].tobytes()

    for kind in kinds:
        errors[kind] = net_errors(ActuatorNet(trained(kept, kind), Path(kind)), held)
    chosen = min(kinds, key=lambda kind: pooled(errors[kind]))
    return Learnt(trained(whole, chosen), layout, chosen, held, errors, notes)


def net_errors(net: ActuatorNet, traces: ByJoint) -> Errors:
    """A trace without gains is taken to have those of the network's own logs."""
    layout = net.layout
    found = {}
    for joint, own in traces.items():
        at = layout.joints.index(joint)
        geared = [trace.with_gains(layout.kp[at], layout.kd[at]) for trace in own]
        history = np.vstack([trace.history(layout.ages) for trace in geared])
        pieces = np.array_split(history, len(history) // 4096 + 1)
        given = (np.broadcast_to(piece, (len(layout.joints), *piece.shape)) for piece in pieces)
        found[joint] = np.concatenate([net.torque(each)[at] for each in given]) - torques(own)
    return found


def baselines(kept: ByJoint, held: ByJoint, layout: NetInputLayout) -> dict[str, Errors]:
    """What a network has to beat, fitted on `kept`."""
    nominal = {
        joint: np.concatenate([(t.law.sum(axis=0) - t.torque)[WARM_UP:] for t in own])
        for joint, own in held.items()
    }
    return {
        NOMINAL: nominal,
        FITTED_LAW: _linear_errors(kept, held, lambda trace: trace.law.T[WARM_UP:]),
        LINEAR: _linear_errors(kept, held, lambda trace: trace.history(layout.ages)),
    }


def _linear_errors(
    kept: ByJoint, held: ByJoint, inputs: Callable[[JointSegment], Floats]
) -> Errors:
    def rows(traces: Sequence[JointSegment]) -> Floats:
        found = np.vstack([inputs(trace) for trace in traces])
        return np.asarray(np.c_[found, np.ones(len(found))])

    return {
        joint: rows(own) @ least_squares(rows(kept[joint]), torques(kept[joint])) - torques(own)
        for joint, own in held.items()
    }


def _period(traces: Sequence[JointSegment]) -> float:
    return float(np.median(np.concatenate([np.diff(trace.time) for trace in traces])))


def _by_joint(traces: Sequence[JointSegment]) -> tuple[ByJoint, list[str]]:
    """Those of joints that have enough, all with gains; and what was assumed."""
    grouped: dict[str, list[JointSegment]] = {}
    for trace in traces:
        grouped.setdefault(trace.joint, []).append(trace)
    found = {j: own for j, own in grouped.items() if sum(map(len, own)) >= MIN_JOINT_SAMPLES}
    if not found:
        problem = f"no joint has {MIN_JOINT_SAMPLES} samples with a command and a torque"
        raise InputError(f"{problem}; give longer logs", field="joint_torque")
    notes = []
    guesses = []
    if short := [joint for joint in grouped if joint not in found]:
        notes.append(f"{listed(short)}: under {MIN_JOINT_SAMPLES} samples, so left out")
    if silent := [joint for joint, own in found.items() if not np.ptp(torques(own))]:
        problem = f"never changes for {listed(silent)}; give logs with the motors' own torques"
        raise InputError(problem, field="joint_torque")
    for joint, own in found.items():
        if lacking := [trace for trace in own if np.isnan(trace.command[KP:]).any()]:
            kp, kd = _steady_gains(lacking)
            found[joint] = [trace.with_gains(kp, kd) for trace in own]
            guesses.append(f"{joint} {kp:.3g} and {kd:.3g}")
    if guesses:
        problem = "the logs lack gains, so kp and kd are taken to be what the torques show"
        notes.append(f"{problem}: {', '.join(guesses)}")
    return found, notes


def _steady_gains(traces: Sequence[JointSegment]) -> tuple[float, float]:
    """Summed over a history, as a lag would bias those of a plain PD law."""
    ages = max(_period(traces), 0.01) * np.arange(3.0)
    inputs = np.vstack([trace.past([trace.error, trace.speed_error], ages) for trace in traces])
    fed = np.concatenate([trace.command[TORQUE, WARM_UP:] for trace in traces])
    kp, kd = least_squares(inputs, torques(traces) - fed).reshape(2, -1).sum(axis=1)
    if kp <= 0:
        problem = f"is missing, and {traces[0].joint}'s torque does not follow its position error"
        raise InputError(f"{problem}; log the gains, and check the torque's sign", field="kp")
    return float(kp), max(float(kd), 0.0)


def _choose_layout(whole: ByJoint, kept: ByJoint, held: ByJoint) -> NetInputLayout:
    """By the linear model's error, which is quick to find."""
    period = max(_period(own) for own in whole.values())
    kp, kd = (
        [float(np.median(np.concatenate([t.command[row] for t in own]))) for own in whole.values()]
        for row in (KP, KD)
    )
    spacings = sorted({round(period * max(round(each / period), 1), 6) for each in SPACINGS})
    layouts = [
        NetInputLayout(joints=list(whole), spacing=spacing, depth=depth, kp=kp, kd=kd)
        for depth in DEPTHS
        for spacing in spacings
    ]
    errors = [pooled(baselines(kept, held, layout)[LINEAR]) for layout in layouts]
    pairs = zip(layouts, errors, strict=True)
    return next(layout for layout, error in pairs if WORTH * error <= min(errors))
