"""Selects a network's history and weight sharing by validation error, and trains it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.progress import part_of
from simreal_deploy.recording.segments import Dataset, Segment
from simreal_deploy.robot.command import KD, KP, TORQUE
from simreal_deploy.sim.net_file import ActuatorNet, NetInputLayout
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.methods.actuator.features import (
    WARM_UP,
    ByJoint,
    command_of,
    history,
    history_ridge,
    history_scaling,
    joint_dataset,
    lagged,
    pd_terms,
    torques,
    tracking_errors,
    with_gains,
)
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import ridge_regression, train

MIN_JOINT_SAMPLES = 100
SPACINGS = (0.0, 0.005, 0.01, 0.02)  # s between a history's samples, rounded to the logs' period
DEPTHS = (3, 5)  # samples in a history
MAX_ERROR_RATIO = 0.98  # to a simpler history's error, under which a longer one is chosen
# The models that are compared.
NOMINAL = "PD law as commanded"
FITTED_LAW = "least-squares PD law"
LINEAR = "linear history"
PER_JOINT = "network for each joint"
SHARED = "shared network"

Errors = dict[str, Floats]
"""By joint, (samples,) N m: predicted minus logged."""


@dataclass(frozen=True)
class TrainedNet:
    data: bytes
    """The ONNX file, trained on all segments."""
    layout: NetInputLayout
    chosen: str
    """`SHARED` or `PER_JOINT`."""
    validation: ByJoint
    errors: dict[str, Errors]
    """By model, on `validation`, after training on the other segments alone."""
    notes: list[str]


def rmse(errors: Errors) -> float:
    """N m, over all joints' samples."""
    return float(np.sqrt(np.mean(np.concatenate(list(errors.values())) ** 2)))


def learn(segments: ByJoint, work: FitContext, seed: int = 0, effort: float = 1.0) -> TrainedNet:
    """Compare the kinds of network on validation data, and train the better one on all data."""
    usable, notes = _usable(segments)
    dataset = joint_dataset(usable)
    layout = _choose_layout(usable, dataset)
    errors = baselines(dataset, layout)
    kinds = [SHARED, PER_JOINT] if len(usable) > 1 else [PER_JOINT]

    def trained(source: ByJoint, kind: str, number: int) -> bytes:
        trainings = len(kinds) + 1
        progress = part_of(
            work.progress, number / trainings, (number + 1) / trainings, f"training a {kind}"
        )

        def compute() -> dict[str, object]:
            net = train(
                [_histories(own, layout) for own in source.values()],
                [torques(own) for own in source.values()],
                history_ridge(layout.depth),
                history_scaling,
                shared=kind == SHARED,
                seed=seed,
                effort=effort,
                work=work,
                progress=progress,
            )
            return {"onnx": np.frombuffer(to_onnx(net, layout), np.uint8)}

        progress(0.0)
        return work.remember(compute)["onnx"].tobytes()

    for number, kind in enumerate(kinds):
        net = ActuatorNet(trained(dataset.training, kind, number), Path(kind))
        errors[kind] = net_errors(net, dataset.validation)
    chosen = min(kinds, key=lambda kind: rmse(errors[kind]))
    data = trained(usable, chosen, len(kinds))
    return TrainedNet(data, layout, chosen, dataset.validation, errors, notes)


def _histories(segments: Sequence[Segment], layout: NetInputLayout) -> Floats:
    return np.vstack([history(segment, layout.ages) for segment in segments])


def net_errors(net: ActuatorNet, segments: ByJoint) -> Errors:
    """A segment without gains is taken to have those of the network's own logs."""
    layout = net.layout
    errors = {}
    for joint, own in segments.items():
        at = layout.joints.index(joint)
        inputs = _histories(
            [with_gains(each, layout.kp[at], layout.kd[at]) for each in own], layout
        )
        chunks = np.array_split(inputs, len(inputs) // 4096 + 1)
        batches = (np.broadcast_to(chunk, (len(layout.joints), *chunk.shape)) for chunk in chunks)
        errors[joint] = np.concatenate([net.torque(batch)[at] for batch in batches]) - torques(own)
    return errors


def baselines(dataset: Dataset[ByJoint], layout: NetInputLayout) -> dict[str, Errors]:
    """The validation errors of the simpler models that a network is compared with."""
    nominal = {
        joint: np.concatenate([pd_terms(each).sum(axis=0)[WARM_UP:] for each in own]) - torques(own)
        for joint, own in dataset.validation.items()
    }
    return {
        NOMINAL: nominal,
        FITTED_LAW: _linear_errors(dataset, lambda segment: pd_terms(segment).T[WARM_UP:]),
        LINEAR: _linear_errors(dataset, lambda segment: history(segment, layout.ages)),
    }


def _linear_errors(dataset: Dataset[ByJoint], features: Callable[[Segment], Floats]) -> Errors:
    """Of a ridge regression on these features and a constant."""

    def design_matrix(segments: Sequence[Segment]) -> Floats:
        rows = np.vstack([features(segment) for segment in segments])
        return np.asarray(np.c_[rows, np.ones(len(rows))])

    errors = {}
    for joint, validation in dataset.validation.items():
        training = dataset.training[joint]
        coefficients = ridge_regression(design_matrix(training), torques(training))
        errors[joint] = design_matrix(validation) @ coefficients - torques(validation)
    return errors


def _period(segments: Sequence[Segment]) -> float:
    return float(np.median(np.concatenate([np.diff(segment.time) for segment in segments])))


def _usable(segments: ByJoint) -> tuple[ByJoint, list[str]]:
    """The joints that have enough samples, with gains filled in, and what was assumed."""
    found = {j: own for j, own in segments.items() if sum(map(len, own)) >= MIN_JOINT_SAMPLES}
    if not found:
        problem = f"no joint has {MIN_JOINT_SAMPLES} samples with a command and a torque"
        raise InputError(f"{problem}; give longer logs", field="joint_torque")
    notes = []
    estimates = []
    if short := [joint for joint in segments if joint not in found]:
        notes.append(f"{listed(short)}: under {MIN_JOINT_SAMPLES} samples, so left out")
    if constant := [joint for joint, own in found.items() if not np.ptp(torques(own))]:
        problem = f"never changes for {listed(constant)}; give logs with the motors' own torques"
        raise InputError(problem, field="joint_torque")
    for joint, own in found.items():
        if lacking := [segment for segment in own if np.isnan(command_of(segment)[KP:]).any()]:
            kp, kd = _estimate_gains(joint, lacking)
            found[joint] = [with_gains(segment, kp, kd) for segment in own]
            estimates.append(f"{joint} {kp:.3g} and {kd:.3g}")
    if estimates:
        problem = "the logs lack gains, so kp and kd are estimated from the torques"
        notes.append(f"{problem}: {', '.join(estimates)}")
    return found, notes


def _estimate_gains(joint: str, segments: Sequence[Segment]) -> tuple[float, float]:
    """kp and kd as the DC gains of a three-tap filter, since a lag would bias a plain PD fit."""
    ages = max(_period(segments), 0.01) * np.arange(3.0)
    inputs = np.vstack([lagged(segment, tracking_errors(segment), ages) for segment in segments])
    feedforward = np.concatenate([command_of(segment)[TORQUE, WARM_UP:] for segment in segments])
    kp, kd = ridge_regression(inputs, torques(segments) - feedforward).reshape(2, -1).sum(axis=1)
    if kp <= 0:
        problem = f"is missing, and {joint}'s torque does not follow its position error"
        raise InputError(f"{problem}; log the gains, and check the torque's sign", field="kp")
    return float(kp), max(float(kd), 0.0)


def _choose_layout(segments: ByJoint, dataset: Dataset[ByJoint]) -> NetInputLayout:
    """The simplest history that is about as good as the best, by the linear model's error."""
    period = max(_period(own) for own in segments.values())
    commands = [np.hstack([command_of(each) for each in own]) for own in segments.values()]
    kp = [float(np.median(command[KP])) for command in commands]
    kd = [float(np.median(command[KD])) for command in commands]
    spacings = sorted({round(period * max(round(each / period), 1), 6) for each in SPACINGS})
    layouts = [
        NetInputLayout(joints=list(segments), spacing=spacing, depth=depth, kp=kp, kd=kd)
        for depth in DEPTHS
        for spacing in spacings
    ]
    errors = [rmse(baselines(dataset, layout)[LINEAR]) for layout in layouts]
    pairs = zip(layouts, errors, strict=True)
    return next(layout for layout, error in pairs if MAX_ERROR_RATIO * error <= min(errors))
