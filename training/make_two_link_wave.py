"""Writes the example bundle `two_link_wave`. Its one layer is set by formula, not trained.

It also shows how to make a bundle for a network that no importer knows.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from simreal_deploy.policy.bundle import checksum

FOLDER = Path(__file__).resolve().parents[1] / "models/policies/two_link_wave"
CONTRACT = """\
# Swings the example arm to and fro. training/make_two_link_wave.py writes this bundle.
format: 1
rate: 50
joints:
  - {name: shoulder, default: -0.5, kp: 60, kd: 3}
  - {name: elbow, default: 0.8, kp: 30, kd: 1}
observations:
  obs:
    terms:
      - {term: clock, period: 2.0}
      - {term: joint_pos_rel}
action:
  filter: {weight: 0.2}
  groups:
    - {type: position, scale: 0.5}
sha256:
  policy.onnx: """


def main() -> None:
    # The shoulder follows the sine and the elbow the cosine; each eases off as it gets there.
    weights = np.array([[1.0, 0.0], [0.0, 1.0], [-0.2, 0.0], [0.0, -0.2]], dtype=np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["obs", "weights"], ["actions"])],
        "two_link_wave",
        [helper.make_tensor_value_info("obs", TensorProto.FLOAT, [1, 4])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    FOLDER.mkdir(parents=True, exist_ok=True)
    onnx.save(model, FOLDER / "policy.onnx")
    (FOLDER / "policy.yaml").write_text(f"{CONTRACT}{checksum(FOLDER / 'policy.onnx')}\n")


if __name__ == "__main__":
    main()
