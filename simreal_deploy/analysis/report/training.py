"""Compares what a policy saw with what its bundle knows of training."""

import numpy as np
import onnx

from simreal_deploy.analysis.report.normaliser import find_normaliser
from simreal_deploy.common.arrays import Flags, Floats, Singles
from simreal_deploy.pages.curves import Curves
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.policy import Policy
from simreal_deploy.recording.reading.storage import Times

FAR = 5.0  # standard deviations; a healthy gait's impacts reach 3 or 4
_ROUNDING = 1e-5  # of single precision, through a normaliser


class Tally:
    """How often each column was flagged, and when first."""

    def __init__(self, size: int) -> None:
        self.count = np.zeros(size, np.int64)
        self.first = np.zeros(size, np.int64)

    def add(self, stamps: Times, flags: Flags) -> None:
        self.first = np.where(self.count > 0, self.first, stamps[flags.argmax(axis=0)])
        self.count += flags.sum(axis=0)


class TrainingDistribution:
    """Scores each observation by |x - mean| / std. Only a history's newest frame counts."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.sources: list[str] = []
        """What is known of each of the network's inputs, in words."""
        self.terms: list[str] = []
        self.columns: list[tuple[int, str]] = []
        """The place in `terms`, and the joint or axis."""
        self.size = 0
        parts = [np.zeros((5, 0))]  # a policy may read nothing but images
        for stage in policy.stages:
            graph = onnx.load(stage.network.path).graph
            for name, own in stage.observations.items():
                parts.append(self._input(graph, name, stage.prefix + name, own))
        places, self._mean, self._std, self._low, self._high = np.hstack(parts)
        self._places = places.astype(np.intp)
        owners = [term for term, _ in self.columns]
        self._starts = np.flatnonzero(np.diff(owners, prepend=-1))
        self.knows_std = bool(np.isfinite(self._std).any())
        self.knows_clips = bool(np.isfinite([self._low, self._high]).any())
        self.ticks = 0
        self.far = Tally(len(owners))
        self.clipped = Tally(len(owners))
        self.worst = np.zeros(len(owners))
        self.commands = Tally(policy.command_range.shape[1])
        self.stamps: list[Times] = []
        self.distances: list[Singles] = []
        """(ticks, terms): each term's farthest value, in standard deviations."""
        self.curves: Curves | None = None
        """The same, once a chart has needed them."""

    def observe(self, stamps: Times, observations: Floats) -> None:
        values = observations[:, self._places]
        distance = np.abs(values - self._mean) / self._std
        self.ticks += len(stamps)
        self.far.add(stamps, distance > FAR)
        self.clipped.add(stamps, (values <= self._low) | (values >= self._high))
        self.worst = np.fmax(self.worst, np.fmax.reduce(distance, axis=0))
        if self.knows_std:
            self.stamps.append(stamps)
            by_term = np.fmax.reduceat(distance, self._starts, axis=1)
            self.distances.append(by_term.astype(np.float32))

    def command(self, stamps: Times, commands: Floats) -> None:
        low, high = self.policy.command_range
        if commands.shape[1] == len(low):
            self.commands.add(stamps, (commands < low - _ROUNDING) | (commands > high + _ROUNDING))

    def _input(
        self, graph: onnx.GraphProto, tensor: str, name: str, observation: Observation
    ) -> Floats:
        """Place, mean, deviation and clips of its newest columns, as the network receives them."""
        places: list[int] = []
        for term, spec in enumerate(observation.spec.terms):
            own = [(at, each) for at, each in enumerate(observation.columns) if each.term == term]
            newest = min(each.age for _, each in own)
            places += [at for at, each in own if each.age == newest]
            self.columns += [(len(self.terms), each.name) for _, each in own if each.age == newest]
            again = spec.term in self.terms
            self.terms.append(f"{spec.term} ({name}[{term}])" if again else spec.term)
        clips = observation.term_bounds.T
        mean = np.zeros(observation.size)
        std = np.full(observation.size, np.nan)
        source = "has no mean and standard deviation, in policy.yaml or in the graph"
        if observation.normal is not None:
            clips = (clips - observation.normal[0][places]) / observation.normal[1][places]
        if observation.spec.std is not None:
            std[:] = 1.0
            source = "is measured by the mean and std in policy.yaml"
        if found := find_normaliser(graph, tensor, observation.size):
            mean, std = found
            source = "is measured by the normaliser in the ONNX graph"
        if observation.spec.clip is not None:
            clips = np.clip(clips, *observation.spec.clip)
        slack = _ROUNDING * (1 + np.abs(np.where(np.isfinite(clips), clips, 0.0)))
        self.sources.append(f"The input {name} {source}.")
        start = self.size
        self.size += observation.size
        low, high = clips[0] + slack[0], clips[1] - slack[1]
        return np.array([np.add(places, start), mean[places], std[places], low, high])
