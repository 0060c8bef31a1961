"""Reads a LeRobot checkpoint: a `pretrained_model` folder, or a run's folder above it."""

import re
from pathlib import Path

import onnx

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.text_file import read_text
from simreal_deploy.importers.draft import Draft, Entry, pruned
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.file_names import files_named
from simreal_deploy.importers.lerobot.act import act_model
from simreal_deploy.importers.lerobot.config import AGAIN, ActConfig, read_config
from simreal_deploy.importers.lerobot.data_set import Training, find_training
from simreal_deploy.importers.lerobot.joints import Joints
from simreal_deploy.importers.lerobot.normalisation import Normalisation
from simreal_deploy.importers.lerobot.tensors import Weights
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.recording.reading.lerobot_log import ACTION, STATE
from simreal_deploy.robot.robot import Robot

NAME = "LeRobot ACT"
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
ENVIRONMENT = "environment_state"
MAX_IMAGE_AGE = 0.5  # s, as LeRobot's own cameras allow


def recognise(export: Export) -> Path | None:
    """The config.json of the checkpoint that is meant."""
    source = export.source
    if source.is_file() and source.suffix.lower() not in (".json", ".safetensors"):
        return None
    found = [path for path in export.find(CONFIG) if _is_lerobots(path)]
    # A run has checkpoints/STEP/pretrained_model, and `last` is a link to the highest STEP.
    steps = {path: path.resolve().parent.parent for path in found}
    if len(found) > 1 and len({step.parent for step in steps.values()}) == 1:
        numbered = [path for path in found if steps[path].name.isdecimal()]
        if numbered and all(s.name.isdecimal() or s.name == "last" for s in steps.values()):
            last = max(numbered, key=lambda path: int(steps[path].name))
            what = f"the last checkpoint, {steps[last].name}, is meant"
            export.assumptions.append(f"{what} (give another's folder as the source)")
            return last
    return export.one_of(found, "give one of their folders as the source")


def _is_lerobots(path: Path) -> bool:
    try:
        text = read_text(path)
    except InputError:
        return False
    named = '"input_features"' in text or '"input_shapes"' in text
    return named or bool(files_named(path.parent, "policy_preprocessor.json"))


def read(path: Path, export: Export, robot: Robot) -> Draft:
    config = read_config(path)
    training = find_training(path, export, config)
    rate = _rate(export, training)
    if (stored := export.beside(path, WEIGHTS)) is None:
        raise InputError(f"has no {WEIGHTS} beside it; {AGAIN}")
    weights = Weights(stored)
    normalisation = Normalisation(path, export, config, weights)
    model = act_model(config, weights, normalisation.affine)
    network = OnnxFile(export.scratch / "act.onnx", {}, {}, {}, [], pairs={}, result=ACTION)
    export.network_origin = stored
    draft = Draft(source=NAME, origin=path, network=network, rate=rate, overrides=export.overrides)
    for note in training.notes:
        draft.assume(note, "--dataset")
    if (recorded := _recorded_rate(training)) not in (None, rate):
        draft.assume(f"it runs at {rate:g} Hz, though it was trained at {recorded:g}", "--rate")
    with located(path):
        joints = Joints(draft, robot, config, normalisation, training.data_set)
    if STATE in config.features:
        draft.observations[STATE] = {"terms": [joints.state_term()]}
    if key := config.vectors.get("env"):
        _add_environment(draft, key, config.features[key].shape[0])
    for key in config.cameras:
        _add_camera(draft, key, config)
    draft.action = pruned(chunk=_chunk(draft, config)) | joints.action()
    metadata = {
        "fps": f"{recorded or rate:g}",
        "action_names": ",".join(joints.names(ACTION)),
        "n_action_steps": str(config.n_action_steps),
    }
    if config.temporal_ensemble_coeff is not None:
        metadata["temporal_ensemble_coeff"] = str(config.temporal_ensemble_coeff)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, str(network.path))
    return draft


def _recorded_rate(training: Training) -> float | None:
    simulated = training.config.env.fps if training.config.env else None
    return (training.data_set.fps if training.data_set else None) or simulated


def _rate(export: Export, training: Training) -> float:
    if (rate := export.overrides.take("rate") or _recorded_rate(training)) is None:
        lack = "".join(f", and {note}" for note in training.notes)
        raise InputError(
            f"does not state its rate{lack}; give the data set's folder as --dataset, or its fps "
            "as --rate (lerobot-record's default is 30)"
        )
    return float(rate)


def _add_environment(draft: Draft, key: str, size: int) -> None:
    draft.observations[key] = {"terms": [{"term": "input", "name": ENVIRONMENT, "size": size}]}
    draft.inputs[ENVIRONMENT] = {"topic": ENVIRONMENT}
    what = f"{key} comes on the topic {ENVIRONMENT}, as {size} values in the data set's units"
    draft.assume(what, "`inputs` in policy.yaml")


def _add_camera(draft: Draft, key: str, config: ActConfig) -> None:
    _, height, width = config.features[key].shape
    own = re.sub(r"^observation\.(images\.)?", "", key)
    name = re.sub(r"[^A-Za-z0-9]+", "_", own).strip("_")[:48]
    if not name[:1].isalpha():  # ROS's rule for a topic
        name = f"camera_{name}".rstrip("_")
    while name in draft.images:
        name += "_2"
    topic = f"{name}/image_raw"
    draft.images[name] = {
        "camera": {"kind": "rgb", "width": width, "height": height},
        "topic": topic,
        "max_age": MAX_IMAGE_AGE,
        "steps": [{"step": "rescale", "range": [0, 255]}, "channels_first"],
    }
    draft.image_inputs[key] = {"image": name}
    what = f"{key} comes on {topic}, from a camera that is placed and turned as in training"
    draft.assume(what, "`images` in policy.yaml")


def _chunk(draft: Draft, config: ActConfig) -> Entry | None:
    """LeRobot pauses the arm for each inference. Here the last chunk plays on meanwhile."""
    length = config.chunk_size
    if length == 1:
        return None
    chunk = {"length": length, "background": True, "first": "whole"}
    override = "`action.chunk` in policy.yaml"
    if (coefficient := config.temporal_ensemble_coeff) is not None:
        what = "inference runs in the background, so the ensemble has as many chunks as time allows"
        draft.assume(what, override)
        return chunk | {"ensemble": coefficient}
    every = min(config.n_action_steps, length // 2)
    fewer = f", not {config.n_action_steps}" if every < config.n_action_steps else ""
    draft.assume(
        f"inference runs in the background every {every} ticks{fewer}, and may take up to "
        f"{min(length - every, length // 2) / draft.rate:.2g} s",
        override,
    )
    return chunk | {"every": every}
