"""The networks that run ahead of a policy: their columns of a trace, and their outputs."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft, Entry
from simreal_deploy.importers.inference.candidates import Candidates, TermKind
from simreal_deploy.importers.inference.regression import magnitude
from simreal_deploy.importers.inference.tensors import run_network
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.policy.columns import numbered
from simreal_deploy.policy.network import Network, NetworkSpec
from simreal_deploy.traces.trace import Trace

SAME = 1e-4  # between the outputs of two runtimes


class Encoders:
    def __init__(self, files: Sequence[OnnxFile], trace: Trace) -> None:
        self._trace = trace
        self._files: dict[str, OnnxFile] = {}
        for written, file in zip(trace.encoders, files, strict=True):
            name = re.sub(r"[^\w-]", "_", PureWindowsPath(written).stem, flags=re.ASCII)[:60]
            is_taken = name in ("", "policy", "residual", *self._files)
            self._files[f"encoder_{len(self._files)}" if is_taken else name] = file
        sizes = {
            f"{name}/{key}": size
            for name, file in self._files.items()
            for key, size in file.inputs.items()
            if key not in file.state
        }
        width = trace.observation.shape[1]
        self.start = start = width - sum(sizes.values())
        """The policy's own columns end here."""
        if start <= 0:
            problem = f"has {width} columns, and the encoders alone take {width - start}"
            remedy = "log the policy's inputs, and then each encoder's"
            raise InputError(f"{problem}; {remedy}", file=trace.path, field="observation")
        self.columns: dict[str, slice] = {}
        """By `encoder/input`."""
        for key, size in sizes.items():
            self.columns[key] = slice(start, start + size)
            start += size

    def add_outputs(self, candidates: Candidates, trace: Trace) -> None:
        """Columns that equal an output take this runtime's values for the observation of `trace`.

        Another runtime rounds differently, by more than a column's match allows.
        """
        logged = self._trace.observation.copy()
        for name, file in self._files.items():
            keys = (key for key in file.inputs if key not in file.state)
            columns = {key: self.columns[f"{name}/{key}"] for key in keys}
            for output in (each for each in file.outputs if each not in file.state.values()):
                spec = NetworkSpec(output=output, state=file.state, noise=file.noise)
                network = Network(file.path, spec)
                as_logged = run_network(network, columns, self._trace)
                values = run_network(network, columns, trace)
                for old, new in zip(as_logged.T, values.T, strict=True):
                    errors = np.abs(logged - old[:, None]).max(axis=0)
                    trace.observation[:, errors <= SAME * magnitude(old)] = new[:, None]
                variant = name if output == file.action_output else f"{name}/{output}"
                kind = TermKind("network_output", variant)
                candidates.add(kind, numbered(values.shape[1]), values, fixed=True)

    def write(self, draft: Draft, observations: dict[str, Entry]) -> None:
        """`observations` has the keys of `columns`."""
        for name, file in self._files.items():
            keys = (key for key in file.inputs if key not in file.state)
            draft.add_encoder(name, file, {key: observations[f"{name}/{key}"] for key in keys})
