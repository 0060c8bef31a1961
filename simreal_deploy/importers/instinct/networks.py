"""How instinct_rl joins its encoders to its actor, which none of its files states.

The terms are laid end to end and normalised. Each encoder takes its term out, and the encoders'
outputs follow what is left.
"""

import re
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.importers import blocks
from simreal_deploy.importers.agent import agent_file
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.file_names import files_named, plain_name
from simreal_deploy.importers.images import as_tensor

NORMALISER = "policy_normalizer.npz"
_ENCODER = re.compile(r"(\d+)-([\w-]+)\.onnx", re.ASCII)


def join_networks(draft: Draft, export: Export) -> None:
    """The draft has all the terms in the actor's one input."""
    if len(draft.observations) != 1 or draft.image_inputs:
        raise InputError("the actor must take one vector; export it as instinct_rl does")
    (observation,) = draft.observations.values()
    terms = observation["terms"]
    sizes = [blocks.input_size(draft, observation | {"terms": [term]}) for term in terms]
    owners = np.repeat(np.arange(len(terms)), sizes)
    normal = _normaliser(draft, export, owners.size)
    images = [at for at, term in enumerate(terms) if term["term"] == "image"]
    files = _encoders(export, len(images))
    encoded = images if files else []
    observation["terms"] = [term for at, term in enumerate(terms) if at not in encoded]
    latent = 0
    for at, (name, path) in zip(encoded, files.items(), strict=True):
        network = export.further_network(path)
        own = {"terms": [terms[at]]}
        tensor = network.observation_input
        stack = as_tensor(own) if normal is None else None
        inputs = {} if stack else {tensor: own | _scaling(normal, owners == at)}
        output = draft.add_encoder(name, network, inputs, {tensor: stack} if stack else {})
        observation["terms"].append(output | ({"history": 1} if "history" in observation else {}))
        latent += network.outputs[network.action_output]
    observation |= _scaling(normal, ~np.isin(owners, encoded), latent)


def _encoders(export: Export, images: int) -> dict[str, Path]:
    """By name, in the order of their numbers."""
    folder = export.network_origin.parent
    found = [(_ENCODER.fullmatch(plain_name(path)), path) for path in files_named(folder, "*.onnx")]
    numbered = sorted((int(match[1]), match[2], path) for match, path in found if match)
    files = {name: path for _, name, path in numbered}
    if len(numbered) != images and (numbered or _latent_is_missing(export, images)):
        raise InputError(
            f"has {len(numbered)} encoders ({listed(files) or 'such as 0-depth_encoder.onnx'}) "
            f"for {images} images; put one for each image beside the actor, and no others. "
            "For an encoder of anything else, write the policy.yaml",
            file=folder,
        )
    return files


def _latent_is_missing(export: Export, images: int) -> bool:
    """Without a convolution, an actor is not meant to take pixels."""
    return bool(images) and "Conv" not in export.network.operators


def _normaliser(draft: Draft, export: Export, size: int) -> tuple[Floats, Floats] | None:
    """The mean, and the deviation with its epsilon."""
    path = export.beside(export.network_origin, NORMALISER)
    if path is None:
        settings = agent_file(draft.origin, export)
        agent = export.document(settings) if settings else {}
        if isinstance(stated := agent.get("normalizers"), dict) and stated.get("policy"):
            problem = f"has a normaliser, but {NORMALISER} is not beside the actor; copy it there"
            raise InputError(problem, file=settings or "", field="normalizers.policy")
        if not agent:
            what = f"with no {NORMALISER}, training did not normalise observations"
            draft.assume(what, "copy it beside the actor")
        return None
    file = NpzFile(path)
    mean, std, eps = (file.numbers(key).ravel() for key in ("mean", "std", "eps"))
    if not mean.size == std.size == size or eps.size not in (1, size):
        problem = f"has {mean.size} values, but the terms have {size}; is it of this run?"
        raise file.error("mean", problem)
    return mean, std + eps


def _scaling(normal: tuple[Floats, Floats] | None, columns: Flags, latent: int = 0) -> Entry:
    """An encoder's output is not normalised."""
    if normal is None:
        return {}
    mean, std = ([float(f"{value:.9g}") for value in each[columns]] for each in normal)
    return {"mean": mean + [0.0] * latent, "std": std + [1.0] * latent}
