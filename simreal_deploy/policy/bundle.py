"""A bundle on disk: policy.yaml, and the files whose checksums it lists."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from simreal_deploy.common import schema
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.share import find_bundle
from simreal_deploy.policy.contract import Contract

CONTRACT_FILE = "policy.yaml"
REFERENCE_FILE = "reference.npz"
RESIDUAL_REFERENCE_FILE = "residual_reference.npz"


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    contract: Contract
    saved: bool = True
    """False for a draft: `folder` holds its network, but any reference ticks there do not apply."""

    @classmethod
    def load(cls, given: str | Path) -> "Bundle":
        """Load a folder, or a shipped bundle by its name, and verify every checksum."""
        folder = find_bundle(given)
        bundle = cls(folder, schema.load(Contract, folder / CONTRACT_FILE))
        contract = bundle.contract
        used = [*bundle.references.values(), contract.motion.file if contract.motion else None]
        for name in dict.fromkeys(filter(None, [*used, *contract.sha256])):
            if problem := bundle._mismatch(name):
                raise InputError(problem, file=bundle.path, field=f"sha256.{name}")
        return bundle

    @property
    def path(self) -> Path:
        return self.folder / CONTRACT_FILE

    @property
    def reference(self) -> Path:
        """The path of the base network's reference ticks, which are optional."""
        return self.folder / REFERENCE_FILE

    @property
    def references(self) -> dict[Path, str]:
        """The file of each network, the base first, by where its reference ticks would be."""
        networks = {self.reference: self.contract.network.file}
        for name, encoder in self.contract.encoders.items():
            networks[self.folder / f"{name}_{REFERENCE_FILE}"] = encoder.network.file
        if residual := self.contract.residual:
            networks[self.folder / RESIDUAL_REFERENCE_FILE] = residual.network.file
        return networks

    @property
    def files(self) -> list[Path]:
        paths = [self.folder / name for name in (CONTRACT_FILE, *self.contract.sha256)]
        return list(dict.fromkeys([*paths, *filter(Path.exists, self.references)]))

    def _mismatch(self, name: str) -> str | None:
        try:
            actual = checksum(self.folder / name)
        except OSError as error:
            return f"the file cannot be read ({error.strerror}); copy the whole bundle again"
        if name not in self.contract.sha256:
            return f"is missing; if these conventions hold for this file, write it here: {actual}"
        if actual != self.contract.sha256[name].lower():
            return (
                "does not match the file; import the policy again or, if these conventions "
                f"hold for this file, write its checksum here: {actual}"
            )
        return None
