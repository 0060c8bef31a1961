"""Small files that would take gigabytes. Logs have a test of their own."""

import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from simreal_deploy import InputError, Robot
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.common.yaml_file import parse_yaml
from simreal_deploy.importers import torchscript
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.tensor_archive import StoredTensor, TensorArchive
from simreal_deploy.policy.graph import Graph
from simreal_deploy.sysid.in_context.context import ContextWindow

EXPANDS = "expands to over 128 MiB, and the limit is 200 times"
MANY = 400_000_000


def network(path, nodes, constants=(), shape=(1, 3)):
    ends = [helper.make_tensor_value_info(name, 1, s) for name, s in (("x", shape), ("y", None))]
    nodes = [helper.make_node(kind, list(given), [result]) for kind, given, result in nodes]
    graph = helper.make_graph(nodes, "g", ends[:1], ends[1:], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("read", [Graph, OnnxFile.read, lambda path: ContextWindow(path, 1, 1)])
@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        ([("ConstantOfShape", "s", "c"), ("Add", "cx", "y")], (1, 3)),
        ([("Expand", "xs", "y")], (1, 3)),
        ([("Identity", "x", "y")], (MANY, 3)),
    ],
    ids=["constant", "result", "input"],
)
def test_a_networks_tensors(tmp_path, read, nodes, shape):
    sizes = numpy_helper.from_array(np.array([MANY, 3]), "s")
    with pytest.raises(InputError, match=r"a\.onnx: needs over 1 GiB to run once"):
        read(network(tmp_path / "a.onnx", nodes, [sizes], shape))


def test_tensors_that_share_a_side_file(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(1 << 20))
    tensors = [onnx.TensorProto(name=f"w{n}", dims=[1 << 18], data_type=1) for n in range(4000)]
    for tensor in tensors:
        tensor.external_data.add(key="location", value="weights")
    with pytest.raises(InputError, match="weights: expands to over 200 MiB"):
        OnnxFile.read(network(tmp_path / "a.onnx", [("Identity", "x", "y")], tensors))


def archive(path, members, large):
    """Its directory gives the member `large` a size of 800 MB."""
    with zipfile.ZipFile(path, "w") as file:
        for name, data in members.items():
            file.writestr(name, data)
        file.getinfo(large).file_size = 2 * MANY
    return path


def test_torchscript_and_checkpoints(tmp_path):
    members = {"a/constants.pkl": b"", "a/data.pkl": pickle.dumps({}), "a/data/0": b""}
    path = archive(tmp_path / "a.pt", members, "a/data/0")
    with pytest.raises(InputError, match=f"a.pt: {EXPANDS}"):
        torchscript.convert(path, tmp_path / "a.onnx", None, print)
    with pytest.raises(InputError, match=f"a.pt: w: {EXPANDS}"):
        TensorArchive(path).array("w", StoredTensor(("storage", "FloatStorage", "0"), 0, (), ()))


def test_the_arrays_of_a_trace_motion_or_reference(tmp_path):
    with pytest.raises(InputError, match=f"a.npz: time: {EXPANDS}"):
        NpzFile(archive(tmp_path / "a.npz", {"time.npy": b""}, "time.npy")).array("time")
    np.savez_compressed(tmp_path / "b.npz", time=np.zeros(17 << 20, bool))
    with pytest.raises(InputError, match=f"b.npz: time: {EXPANDS}"):
        NpzFile(tmp_path / "b.npz").numbers("time")


def test_aliases_of_a_long_text():
    with pytest.raises(InputError, match="line 2: expands to over 16 MiB; check its aliases"):
        parse_yaml(f"a: &a {'x' * 10_000}\nb: &b [{'*a,' * 2000}]")


@pytest.mark.parametrize(
    ("part", "problem"),
    [
        ('<texture type="2d" builtin="flat" width="50000" height="50000"/>', "256 Mi pixels"),
        ('<texture type="skybox" builtin="flat" width="9000" height="1"/>', "256 Mi pixels"),
        ('<texture type="2d" file="a.png"/>', r"a\.png: .* 256 Mi pixels"),
        ('<hfield name="a" nrow="50000" ncol="50000" size="1 1 1 1"/>', "256 Mi pixels"),
        ('<replicate count="999"><replicate count="999"/></replicate>', "100000 elements"),
    ],
)
def test_what_a_model_generates(tmp_path, part, problem):
    head = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 50_000, 50_000)
    (tmp_path / "a.png").write_bytes(head)
    section = "worldbody" if "replicate" in part else "asset"
    (tmp_path / "part.xml").write_text(f"<mujoco><{section}>{part}</{section}></mujoco>")
    (tmp_path / "a.xml").write_text('<mujoco><include file="part.xml"/></mujoco>')
    with pytest.raises(InputError, match=problem):
        Robot.load(tmp_path / "a.xml")
