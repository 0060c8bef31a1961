"""Refuses a small ONNX file whose tensors would take gigabytes.

A few bytes can state a tensor of any size. So the graph first runs once on an allocator with a
cap, and without the optimiser, which would compute constants outside that allocator. Sessions that
drive a robot keep their own allocators.
"""

import functools
import math
from pathlib import Path

import onnxruntime

from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.session import CPU, zero_inputs

MAX_BYTES = 1 << 30  # of the tensors of one run
SMALL_FILE = 64 << 20  # bytes; a larger network may well need more
_OVER_THE_CAP = "is smaller than requested bytes"  # in onnxruntime's message


def require_bounded(path: Path, data: bytes | None = None) -> None:
    """`data` is the file's content, if that has been read. Other faults are left to its user."""
    _register_capped_allocator()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.disable_prepacking", "1")  # side files stay mapped
    run = onnxruntime.RunOptions()
    run.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    try:
        if (path.stat().st_size if data is None else len(data)) > SMALL_FILE:
            return
        session = onnxruntime.InferenceSession(data or str(path), options, providers=[CPU])
        shapes = [tensor.shape for tensor in session.get_inputs()]
        values = sum(math.prod(n for n in shape if isinstance(n, int)) for shape in shapes)
        if 4 * values <= MAX_BYTES:
            session.run(None, zero_inputs(session), run)
            return
    except Exception as error:  # onnxruntime's errors share no base class
        if _OVER_THE_CAP not in str(error):
            return
    raise InputError(
        f"needs over {MAX_BYTES >> 30} GiB to run once, which is the limit for a file under "
        f"{SMALL_FILE >> 20} MiB; export it for one robot, with a batch of 1",
        file=path,
    )


@functools.cache
def _register_capped_allocator() -> None:
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT),
        # It grows by just what is asked for, and so can give all of it back.
        onnxruntime.OrtArenaCfg({"max_mem": MAX_BYTES, "arena_extend_strategy": 1}),
    )
