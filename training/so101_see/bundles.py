"""Writes the networks as a bundle."""

from pathlib import Path

import torch

from simreal_deploy import Policy, Robot
from simreal_deploy.common.output import new_folder
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.policy.bundle import checksum
from simreal_deploy.policy.reference import save_reference
from training.so101_reach import CHUNK, KP, RATE
from training.so101_see.networks import Approacher, Tracker
from training.so101_see.task import CUBE, FOLDED, HEIGHT, HOVER, IMAGE, WIDTH

EVERY = 5  # ticks between the runs of both networks, and between the camera's frames


def _export(
    network: torch.nn.Module, path: Path, inputs: dict[str, tuple[int, ...]], outputs: list[str]
) -> None:
    examples = tuple(torch.zeros(1, *shape) for shape in inputs.values())
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(network.eval(), examples, path, dynamo=False, opset_version=13, **names)


def write_bundle(output: Path, robot: Robot, tracker: Tracker, approacher: Approacher) -> None:
    gains = {"kp": KP, "kd": 0}
    goal = {"term": "network_output", "network": "tracker"}
    document = {
        "format": 1,
        "source": "training/so101_see",
        "rate": RATE,
        "joints": [{"name": name, "default": at, **gains} for name, at in FOLDED.items()],
        "held_joints": [{"name": name, **gains} for name in ("wrist_roll", "gripper")],
        "objects": {"cube": CUBE},
        "goal": {"object": "cube", "body": "tip", "offset": [0, 0, HOVER]},
        "images": {"rgb": IMAGE},
        "encoders": {
            "tracker": {
                "network": {"file": "tracker.onnx", "state": {"memory": "next_memory"}},
                "image_inputs": {"image": {"image": "rgb"}},
                "every": EVERY,
            }
        },
        "observations": {"obs": {"terms": [goal, "last_target_rel", "joint_pos_rel"]}},
        "action": {
            "chunk": {"length": CHUNK, "every": EVERY},
            "groups": [{"type": "position"}],
        },
    }
    with new_folder(output) as folder:
        inputs = {"image": (3, HEIGHT, WIDTH), "memory": (3,)}
        _export(tracker, folder / "tracker.onnx", inputs, ["goal", "next_memory"])
        _export(approacher, folder / "policy.onnx", {"obs": (11,)}, ["actions"])
        document["sha256"] = {path.name: checksum(path) for path in sorted(folder.glob("*.onnx"))}
        (folder / "policy.yaml").write_text(policy_text(document, []))
        save_reference(Policy.load(folder, robot))
