"""Writes LeRobot checkpoints and data sets. Each weight follows from its name."""

import json
import math
import zlib

import numpy as np
import safetensors.numpy

from simreal_deploy.importers.lerobot.act import act_model
from simreal_deploy.importers.lerobot.config import ActConfig

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
NAMES = [f"{joint}.pos" for joint in JOINTS]
STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"


def pattern(name, *shape):
    """Values within -1..1. The period is prime, so no two rows of a weight are alike."""
    period = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, 10007)
    return np.resize(period.astype(np.float32), shape)


class PatternWeights:
    """Makes up each weight that is asked for, at a size that keeps activations near 1."""

    def __init__(self):
        self.made = {}

    def take(self, name, *shape):
        values = pattern(name, *shape)
        if len(shape) > 1 and "embed" not in name:
            values *= math.sqrt(3 / math.prod(shape[1:]))
        elif name.endswith(("running_var", "weight")) and len(shape) == 1:
            values = 1 + values / 4
        elif len(shape) == 1:
            values /= 4
        self.made[f"model.{name}"] = values
        return values

    def require_all_taken(self):
        pass


def act_config(*, state=True, environment=2, cameras=(), **keys):
    """A tiny ACT for six joints. `cameras` gives (height, width) by name."""
    inputs = {STATE: {"type": "STATE", "shape": [6]}} if state else {}
    for name, size in dict(cameras).items():
        inputs[f"observation.images.{name}"] = {"type": "VISUAL", "shape": [3, *size]}
    if environment:
        inputs[ENVIRONMENT] = {"type": "ENV", "shape": [environment]}
    return {
        "type": "act",
        "input_features": inputs,
        "output_features": {"action": {"type": "ACTION", "shape": [6]}},
        "normalization_mapping": dict.fromkeys(("VISUAL", "STATE", "ACTION"), "MEAN_STD"),
        **{"chunk_size": 6, "n_action_steps": 6, "dim_model": 16, "n_heads": 2, "latent_dim": 4},
        **{"dim_feedforward": 24, "n_encoder_layers": 1, "n_decoder_layers": 1},
        **keys,
    }


def statistics(config, middle=(10, -20, 30, 0, 5, 40), reach=30):
    """By feature. Each joint's values stay within `reach` of its `middle`."""
    places = {"mean": 0, "min": -1, "max": 1, "q01": -0.9, "q99": 0.8, "q10": -0.6, "q90": 0.5}
    found = {}
    for key, feature in (config["input_features"] | config["output_features"]).items():
        centre, width = np.array(middle, float), reach
        if feature["type"] in ("VISUAL", "ENV"):
            shape = (3, 1, 1) if feature["type"] == "VISUAL" else feature["shape"]
            centre, width = 0.5 + pattern(key, *shape) / 10, 0.4
        found[key] = {name: centre + place * width for name, place in places.items()}
        found[key]["std"] = np.full_like(centre, width / 2)
    return found


def write_checkpoint(folder, config, stats=None, *, old=False):
    """With `old`, the statistics are among the weights, as before LeRobot 0.4."""
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    weights = PatternWeights()
    act_model(ActConfig.model_validate(config), weights, {})
    flat = {
        (key, name): np.asarray(values, np.float32)
        for key, each in (stats or statistics(config)).items()
        for name, values in each.items()
    }
    for (key, name), values in flat.items() if old else ():
        owner = "unnormalize_outputs" if key == "action" else "normalize_inputs"
        if name in ("mean", "std"):
            weights.made[f"{owner}.buffer_{key.replace('.', '_')}.{name}"] = values
    safetensors.numpy.save_file(weights.made, folder / "model.safetensors")
    features = config["input_features"] | config["output_features"]
    settings = {"features": features, "norm_map": config["normalization_mapping"]}
    for when, step in () if old else (("pre", "normalizer"), ("post", "unnormalizer")):
        file = f"{when}.safetensors"
        safetensors.numpy.save_file({".".join(k): v for k, v in flat.items()}, folder / file)
        steps = [
            {"registry_name": "device_processor", "config": {"device": "cuda"}},
            {"registry_name": f"{step}_processor", "config": settings, "state_file": file},
        ]
        (folder / f"policy_{when}processor.json").write_text(json.dumps({"steps": steps}))
    return folder


def data_set(folder, row, *, version=3, names=NAMES, actions=NAMES):
    """Three episodes of four frames, whose state is `row` and whose action is half of it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    vector = pa.list_(pa.float32(), len(row) if version == 2 else -1)
    table = pa.table(
        {
            "action": pa.array([[value / 2 for value in row]] * 12, vector),
            "observation.state": pa.array([row] * 12, vector),
            "timestamp": pa.array([n % 4 / 20 for n in range(12)], pa.float32()),
            "episode_index": [n // 4 for n in range(12)],
        }
    )
    data = folder / "data/chunk-000"
    data.mkdir(parents=True)
    if version == 2:
        for n in range(3):
            pq.write_table(table.slice(4 * n, 4), data / f"episode_{n:06}.parquet")
    else:
        pq.write_table(table, data / "file-000.parquet")
    features = {
        key: {"dtype": "float32", "shape": [len(row)], "names": each}
        for key, each in (("action", actions), ("observation.state", names))
    }
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(json.dumps({"fps": 20, "features": features}))
    return folder


def calibration_file(folder):
    """Each servo's range is 2000 counts, and the second is reversed."""
    limits = {"homing_offset": 0, "range_min": 1000, "range_max": 3000}
    entries = {j: {"id": n + 1, "drive_mode": int(n == 1), **limits} for n, j in enumerate(JOINTS)}
    (folder / "arm.json").write_text(json.dumps(entries))
    return folder / "arm.json"


def sample_inputs(config):
    """In the network's units, with a batch of one."""
    sizes = {"STATE": (0, 40), "ENV": (0.5, 0.4), "VISUAL": (0.5, 0.5)}
    return {
        key: sizes[each["type"]][0] + sizes[each["type"]][1] * pattern(key, 1, *each["shape"])
        for key, each in config["input_features"].items()
    }


def _modes(mode):
    return dict.fromkeys(("VISUAL", "STATE", "ENV", "ACTION"), mode)


VARIANTS = {
    "environment": act_config(),
    "pre_norm": act_config(
        pre_norm=True, feedforward_activation="gelu", n_encoder_layers=2, n_decoder_layers=2
    ),
    "post_norm": act_config(n_encoder_layers=2, n_decoder_layers=2, n_heads=4),
    "identity": act_config(normalization_mapping={}),
    "min_max": act_config(normalization_mapping=_modes("MIN_MAX")),
    "quantiles": act_config(normalization_mapping=_modes("QUANTILES")),
    "quantile10": act_config(normalization_mapping=_modes("QUANTILE10")),
    "two_cameras": act_config(cameras={"wrist": (33, 70), "top": (64, 48)}),
    "dilated_without_state": act_config(
        state=False,
        environment=0,
        cameras={"top": (40, 56)},
        vision_backbone="resnet50",
        replace_final_stride_with_dilation=True,
    ),
}
