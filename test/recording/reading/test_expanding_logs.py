import struct

import numpy as np
import pytest
import zstandard
from support.ros_messages import foreign_bag, joint_state, text

from simreal_deploy import InputError, read_log
from simreal_deploy.common import unpack_limit
from simreal_deploy.recording.reading.mcap_records import MAGIC

MIB = 1 << 20
REFUSAL = "expands to over .* MiB, and the limit is 200 times a file's size or 1 MiB; "


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(unpack_limit, "ALWAYS_ALLOWED", MIB)


def test_an_npz_counts_as_the_table_that_it_makes(tmp_path):
    arrays = {"time": [0, 0.1], "joint_names": ["a"], "joint_pos": [[0], [0]]}
    arrays["command"] = np.zeros((2, MIB // 4), np.uint8)
    np.savez_compressed(tmp_path / "packed.npz", **arrays)
    with pytest.raises(InputError, match=f"packed.npz: command: {REFUSAL}"):
        read_log(tmp_path / "packed.npz")
    np.savez(tmp_path / "plain.npz", **arrays)
    assert len(read_log(tmp_path / "plain.npz")) == 2


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_compressed_bag(tmp_path, mode):
    messages = [("/joint_states", 1, joint_state("a", [0])), ("/words", 2, text("a" * 9 * MIB))]
    with pytest.raises(InputError, match=REFUSAL):
        read_log(foreign_bag(tmp_path / "bag", messages, compression=mode))


def test_chunks_count_together(tmp_path):
    size = MIB // 2
    packed = zstandard.compress(bytes(size))
    chunk = struct.pack("<QQQII4sQ", 0, 0, size, 0, 4, b"zstd", len(packed)) + packed
    (tmp_path / "a.mcap").write_bytes(MAGIC + (struct.pack("<BQ", 6, len(chunk)) + chunk) * 3)
    with pytest.raises(InputError, match=f"a.mcap: {REFUSAL}"):
        read_log(tmp_path / "a.mcap")
