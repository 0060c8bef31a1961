"""The draft of a policy.yaml, which every importer fills in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import FORMAT
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.overrides import Overrides, flag
from simreal_deploy.traces.trace import Trace

Entry = dict[str, Any]


@dataclass(kw_only=True)
class Draft:
    source: str
    """The format, in words."""
    origin: Path
    """The file that error messages name."""
    network: OnnxFile
    rate: float = 0.0
    joints: list[Entry] = field(default_factory=list)
    held_joints: list[Entry] = field(default_factory=list)
    calibration: dict[str, Entry] = field(default_factory=dict)
    command: Entry = field(default_factory=dict)
    observations: dict[str, Entry] = field(default_factory=dict)
    images: dict[str, Entry] = field(default_factory=dict)
    image_inputs: dict[str, Entry] = field(default_factory=dict)
    root: str | None = None
    encoders: dict[str, Entry] = field(default_factory=dict)
    initial: Entry = field(default_factory=dict)
    """The network's state at reset, where it is not zero."""
    action: Entry = field(default_factory=dict)
    motion: Entry = field(default_factory=dict)
    inputs: dict[str, Entry] = field(default_factory=dict)
    objects: dict[str, Entry] = field(default_factory=dict)
    guard: Entry = field(default_factory=dict)
    chord: str | None = None
    assumptions: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    """Further files to copy, by their names in the bundle."""
    overrides: Overrides = field(default_factory=Overrides)
    guessed: str = ""
    """Why the conventions are a guess, if they are."""
    idle_at_zero: bool = False
    """Training left the targets of the joints that no action drives at zero, not at the default."""
    trace: Trace | None = None
    """One that the bundle has to reproduce."""
    has_robots_signs: bool = False
    """A trace has shown that the joints' signs are the robot's as they stand."""
    size_hint: str = ""
    """Why this format's terms may fail to add up to the network's input."""

    @property
    def joint_names(self) -> list[str]:
        return [joint["name"] for joint in self.joints]

    def add_encoder(
        self,
        name: str,
        network: OnnxFile,
        observations: dict[str, Entry],
        image_inputs: dict[str, Entry] | None = None,
    ) -> Entry:
        """Run a network ahead of the policy. Gives the term that reads its output."""
        file = f"{name}/{network.path.name}" if network.side_files else f"{name}.onnx"
        self.files[file] = network.path
        self.files |= {f"{name}/{side}": network.path.parent / side for side in network.side_files}
        spec = pruned(
            file=file, output=network.action_output, state=network.state, noise=network.noise
        )
        self.encoders[name] = {"network": spec, "observations": observations}
        self.encoders[name] |= pruned(image_inputs=image_inputs)
        return {"term": "network_output", "network": name}

    @property
    def terms(self) -> list[Entry]:
        """Those of every network."""
        owners = [self.observations, *(each["observations"] for each in self.encoders.values())]
        return [term for owner in owners for each in owner.values() for term in each["terms"]]

    @property
    def bundled_files(self) -> dict[str, Path]:
        """Every file to copy, by its name in the bundle."""
        network = self.network
        sides = {name: network.path.parent / name for name in network.side_files}
        return {"policy.onnx": network.path, **self.files, **sides}

    def assume(self, what: str, override: str) -> None:
        if (text := f"{what} ({override})") not in self.assumptions:
            self.assumptions.append(text)

    def guess(self, what: str, override: str) -> None:
        """An assumption that may well be wrong, so that hardware waits for it to be confirmed."""
        self.assume(what, override)
        if what not in self.guessed:
            self.guessed = f"{self.guessed}; {what}" if self.guessed else what

    def setting(self, name: str, default: Any, assumption: str) -> Any:
        """The value of a flag, or else `default` as a printed assumption."""
        if (given := self.overrides.take(name)) is not None:
            return given
        self.assume(assumption, flag(name))
        return default

    def set_joints(
        self,
        names: Sequence[str],
        default: Sequence[float],
        kp: Sequence[float | None],
        kd: Sequence[float | None],
    ) -> None:
        """A gain that the export lacks is None, and has to come from `--gains`."""
        keys = ("name", "default", "kp", "kd")
        rows = zip(names, default, kp, kd, strict=True)
        self.joints = [dict(zip(keys, row, strict=True)) for row in rows]

    def document(self) -> Entry:
        """policy.yaml's content, but for the checksums."""
        network: Entry = {"file": "policy.onnx", "output": self.network.action_output}
        return pruned(
            format=FORMAT,
            source=self.source,
            guessed=self.guessed or None,
            rate=float(f"{self.rate:.12g}"),
            root=self.root,
            joints=self.joints,
            held_joints=self.held_joints,
            calibration=self.calibration,
            command=self.command,
            observations=self.observations,
            image_inputs=self.image_inputs,
            action=self.action,
            motion=self.motion,
            inputs=self.inputs,
            images=self.images,
            objects=self.objects,
            guard=self.guard,
            chord=self.chord,
            network=pruned(
                **network, state=self.network.state, initial=self.initial, noise=self.network.noise
            ),
            encoders=self.encoders,
        )


def pruned(**entries: Any) -> Entry:
    """The entries that say something: a policy.yaml leaves defaults out."""
    return {key: value for key, value in entries.items() if value not in (None, [], {})}


def compact(values: Any, default: Any = None, names: Sequence[str] = ()) -> Any:
    """Per-column values as a person would write them: none, one, a table by name, or a list."""
    if not isinstance(values, list):
        return None if values == default else values
    if all(value == values[0] for value in values):
        return None if not values or values[0] == default else values[0]
    return dict(zip(names, values, strict=True)) if len(names) == len(values) else values


def check_lengths(file: object, keys: Sequence[str], count: int, of: str = "joints") -> None:
    """Refuse a list among these fields that has another length."""
    for key in keys:
        if isinstance(values := getattr(file, key), list) and len(values) != count:
            problem = f"has {len(values)} values; give one for each of the {count} {of}"
            raise InputError(problem, field=key)


def gait_clock(period: float, start: int, standstill: float) -> Entry:
    """The (sin, cos) clock of Unitree's tasks, which may read zero below some command."""
    rule = {"below": standstill, "value": 0.0} if standstill > 0 else None
    return pruned(term="clock", period=period, start=start or None, standstill=rule)
