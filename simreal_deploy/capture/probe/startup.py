"""Installs the hooks as the script's Python starts. They import no library ahead of the script."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from .stand_ins import Devices
from .virtual_time import VirtualTime


class ImportHooks(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives stand-ins for some modules, and patches others once they have loaded."""

    def __init__(self, devices: Devices, patches: dict[str, Callable[[Any], None]]) -> None:
        self._devices = devices
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self._devices.replaces(name):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        if name not in self._patches:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        specs = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:
                    self._patches[name](module)

            spec.loader.exec_module = load_and_patch
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return self._devices.module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def install(folder: str) -> None:
    """`folder` holds plan.json, and takes recording.npz."""
    plan = json.loads(Path(folder, "plan.json").read_text(encoding="utf-8"))
    clock = VirtualTime()
    clock.install()
    devices = Devices(clock)
    devices.take_stdin()
    made: list[Any] = []

    def session() -> Any:
        if not made:
            from .session import Session  # it needs NumPy, which a launcher's Python may lack

            made.append(Session(Path(folder), plan, clock, devices))
        return made[0]

    def patch_mujoco(mujoco: Any) -> None:
        session().physics.watch(mujoco)
        devices.replace_rendering(mujoco)

    patches = {
        "mujoco": patch_mujoco,
        "onnxruntime": lambda module: session().networks.watch_onnxruntime(module),
        "torch": lambda module: session().networks.watch_torch(module),
        "cv2": devices.replace_windows,
    }
    sys.meta_path.insert(0, ImportHooks(devices, patches))
    _run_own_sitecustomize(folder)


def _run_own_sitecustomize(folder: str) -> None:
    """Ours hides any that the user's environment has."""
    others = [entry for entry in sys.path if entry != folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
