"""The tensors of a safetensors file, each taken once and checked against the shape expected."""

from pathlib import Path

import numpy as np
import safetensors

from simreal_deploy.common.arrays import Singles
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.text_file import readable
from simreal_deploy.importers.lerobot.config import AGAIN
from simreal_deploy.importers.onnx_file import MAX_BYTES

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "BOOL": "?"}
_COMPILED = "_orig_mod."  # torch.compile puts this into the names


def read_tensors(path: Path) -> dict[str, Singles]:
    with readable(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError("is over 2 GiB, the limit of an ONNX file; train a smaller", file=path)
        content = path.read_bytes()
    try:
        stored = safetensors.deserialize(content)  # type: ignore[no-untyped-call, unused-ignore]
    except safetensors.SafetensorError:
        raise InputError(f"is cut short or no safetensors file; {AGAIN}", file=path) from None
    tensors = {}
    for name, tensor in stored:
        kind = tensor["dtype"]
        if kind == "BF16":  # the upper half of a float32
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif kind in _TYPES:
            values = np.frombuffer(tensor["data"], _TYPES[kind]).astype(np.float32, copy=False)
        else:
            raise InputError(f"is {kind}; save the policy in float32", file=path, field=name)
        tensors[name.replace(_COMPILED, "")] = values.reshape(tensor["shape"])
    return tensors


class Weights:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.left = read_tensors(path)
        """Those that have not been taken."""

    def take(self, name: str, *shape: int) -> Singles:
        name = f"model.{name}"
        values = self.left.pop(name, None)
        if values is None:
            problem = f"is missing, though config.json calls for it; {AGAIN}"
        elif values.shape != shape:
            problem = f"is {list(values.shape)}, but config.json makes it {list(shape)}; {AGAIN}"
        elif not np.isfinite(values).all():
            problem = "is not finite, so training diverged; import an earlier checkpoint"
        else:
            return values
        raise InputError(problem, file=self.path, field=name)

    def require_all_taken(self) -> None:
        """But for the VAE's encoder, which only training runs, and old checkpoints' statistics."""
        spare = ("model.vae_encoder", "normalize_", "unnormalize_")
        if unread := sorted(name for name in self.left if not name.startswith(spare)):
            raise InputError(
                f"has weights that the ACT of config.json lacks ({listed(unread, 3)}); give the "
                "config.json that was saved with it. A modified ACT needs its own export to ONNX",
                file=self.path,
            )
