"""Mistakes in an image's steps or history, found by undoing them."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simreal_deploy.analysis.mistakes.edits import Edit
from simreal_deploy.analysis.mistakes.replay import differences, replay
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.images.spec import FrameStackSpec, ImageSpec
from simreal_deploy.policy.images.steps import Channels, Flip, RayDistance, Step
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.terms import Image, NetworkOutput
from simreal_deploy.traces.trace import Trace

STRIDES = range(1, 11)  # ticks between frames


def image_sizes(policy: Policy, trace: Trace) -> Iterator[Finding]:
    for name, frames in policy.images.items():
        camera = frames.camera
        values = trace.inputs[name]
        shape = trace.shapes.get(name, values.shape[1:])
        if shape not in (camera.shape, (*camera.shape, 1), (np.prod(camera.shape),)):
            text = f"input.{name} has shape {shape}; log the camera's whole frame, {camera.shape}"
            yield failure("size", f"{text}, before any step")
        elif camera.kind == "depth" and values.dtype.kind != "f":
            yield failure("size", f"input.{name} is {values.dtype}; log depth as floats, in m")
        elif camera.kind == "rgb" and (values % 1).any():
            yield failure("size", f"input.{name} has fractions; log colours from 0 to 255")


def undo_image_mistake(
    policy: Policy, trace: Trace, findings: list[Finding]
) -> tuple[Policy, Trace]:
    """Adds what it finds to `findings`, and gives the policy and trace without that mistake."""
    if not policy.images or _agrees(policy, trace):
        return policy, trace
    for edit in _edits(policy.contract, trace):
        with contextlib.suppress(InputError):
            variant = policy.variant(edit.contract)
            if _agrees(variant, edit.trace):
                findings += edit.findings
                return variant, edit.trace
    wrong = list(_wrong_frames(policy, trace))
    names = listed(policy.images)
    text = f"what the networks make of {names} differs"
    if all(_logged_frames(policy, trace, name) is not None for name in policy.images):
        text += ", though the steps agree; check `ages`, `stack`, `fill` and the networks' files"
    else:
        text += "; check its steps and `ages`. With frame.NAME in the trace, the steps are compared"
    findings += wrong or [failure("image", text)]
    return policy, trace


def _logged_frames(policy: Policy, trace: Trace, name: str) -> np.ndarray[Any, Any] | None:
    return trace.frames.get(name, trace.frames.get("") if len(policy.images) == 1 else None)


def _wrong_frames(policy: Policy, trace: Trace) -> Iterator[Finding]:
    for name, frames in policy.images.items():
        if (logged := _logged_frames(policy, trace, name)) is None:
            continue
        raw = trace.inputs[name].reshape(-1, *frames.camera.shape)
        own = np.array([frames.spec.process(each).ravel() for each in raw], float)
        if own.shape != logged.shape:
            text = f"give {frames.shape}, but the trace's frames have {logged.shape[1]} values"
        elif (off := differences(own, logged)).any():
            error = np.abs(own - logged).max()
            text = f"give {off.mean():.0%} of the pixels wrong, by up to {error:.2g}"
        else:
            continue
        yield failure("image_steps", f"images.{name}.steps {text}")


def _agrees(policy: Policy, trace: Trace) -> bool:
    """In all that the images have a part in."""
    if any(_wrong_frames(policy, trace)):
        return False
    contract = policy.contract
    seeing = [name for name, encoder in contract.encoders.items() if encoder.image_inputs]
    seen = [
        isinstance(term, Image) or (isinstance(term, NetworkOutput) and term.network in seeing)
        for observation in policy.observations.values()
        for term in (observation.spec.terms[column.term] for column in observation.columns)
    ]
    replayed = replay(policy, trace)
    if differences(replayed.observation, trace.observation)[:, np.array(seen, bool)].any():
        return False
    return not (contract.image_inputs and differences(replayed.action, trace.action).any())


def _edits(contract: Contract, trace: Trace) -> Iterator[Edit]:
    for name, spec in contract.images.items():
        for text, steps in _step_edits(f"images.{name}.steps", spec):
            images = contract.images | {name: spec.model_copy(update={"steps": steps})}
            edited = contract.model_copy(update={"images": images})
            yield Edit([failure("image_steps", text)], edited, trace)
        if spec.camera.kind == "depth":
            inputs = trace.inputs | {name: trace.inputs[name] / 1e3}
            finding = failure("image_unit", f"input.{name} is in mm; log it in m")
            yield Edit([finding], contract, dataclasses.replace(trace, inputs=inputs))
        for text, change in _age_edits():
            edited = _with_ages(contract, name, change)
            if edited != contract:
                yield Edit([failure("image_history", f"{name}: {text}")], edited, trace)


def _step_edits(field: str, spec: ImageSpec) -> Iterator[tuple[str, list[Step]]]:
    steps = spec.steps
    for place, step in enumerate(steps):
        before, after = steps[:place], steps[place + 1 :]
        yield f"training has no `{step.step}` there; remove {field}[{place}]", before + after
        if after:
            text = f"training applies `{after[0].step}` before `{step.step}`; swap them in {field}"
            yield text, [*before, after[0], step, *after[1:]]
    added: dict[str, Step] = {
        "upside down": Flip(step="flip", up_down=True),
        "mirrored": Flip(step="flip", left_right=True),
        "turned by half a turn": Flip(step="flip", up_down=True, left_right=True),
    }
    if spec.camera.kind == "rgb":
        added["in the order blue, green, red"] = Channels(step="channels", order="bgr")
    else:
        added["as distances along the rays"] = RayDistance(step="ray_distance")
    end = len(steps) - any(step.step == "channels_first" for step in steps)
    for how, step in added.items():
        keys = ", ".join(
            f"{k}: {v}".lower() for k, v in step.model_dump(exclude_unset=True).items()
        )
        for place in (0, end):
            text = f"training sees the image {how}; insert {{{keys}}} as {field}[{place}]"
            yield text, [*steps[:place], step, *steps[place:]]


def _age_edits() -> Iterator[tuple[str, Callable[[list[int]], list[int]]]]:
    def shifted(shift: int) -> Callable[[list[int]], list[int]]:
        return lambda ages: [age + shift for age in ages] if min(ages) + shift >= 0 else ages

    def spaced(stride: int) -> Callable[[list[int]], list[int]]:
        return lambda ages: [min(ages) + stride * sorted(ages).index(age) for age in ages]

    yield "the frames run backwards; reverse its `ages`", lambda ages: ages[::-1]
    for shift in (1, -1, 2, -2):
        yield f"training's frames have another lag; add {shift} to its `ages`", shifted(shift)
    for stride in STRIDES:
        yield f"training's frames are {stride} ticks apart; space its `ages` so", spaced(stride)


def _with_ages(
    contract: Contract, image: str, change: Callable[[list[int]], list[int]]
) -> Contract:
    def edited(part: Any) -> Any:
        if isinstance(part, FrameStackSpec):
            is_meant = part.image == image
            return part.model_copy(update={"ages": change(part.ages)}) if is_meant else part
        if isinstance(part, list):
            return [edited(each) for each in part]
        if isinstance(part, dict):
            return {key: edited(each) for key, each in part.items()}
        holders = [
            k for k in ("encoders", "observations", "image_inputs", "terms") if hasattr(part, k)
        ]
        changes = {key: edited(getattr(part, key)) for key in holders}
        changes = {key: new for key, new in changes.items() if new != getattr(part, key)}
        return part.model_copy(update=changes)

    result: Contract = edited(contract)
    return result
