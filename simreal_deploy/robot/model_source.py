"""Finds the model that a robot file or `--model` names."""

import importlib
import sys
from pathlib import Path

from simreal_deploy.common.errors import InputError, one_line, unknown
from simreal_deploy.common.share import share_folder, user_path

MENAGERIE = "menagerie:"
_OR_OWN = "or give a shipped robot's name or an MJCF, URDF or xacro file with --model"


def find_model(given: str | None, folder: Path) -> Path:
    """`folder` is where a relative path starts."""
    if not given:
        raise InputError(
            "is missing; name an MJCF, URDF or xacro file there, or give one with --model"
        )
    if given.startswith(MENAGERIE):
        return _from_menagerie(given.removeprefix(MENAGERIE))
    model = folder / user_path(given.replace("\\", "/"))
    if model.is_file():
        return model
    shipped = {file.stem: file for file in sorted((share_folder() / "models/robots").glob("*.xml"))}
    if given in shipped:
        return shipped[given]
    start = "this one" if folder.parts else "the current folder"
    raise InputError(
        f"{model} does not exist; give an MJCF, URDF or xacro file, relative to {start}, "
        f"or a model that ships: {', '.join(shipped)}"
    )


def _from_menagerie(name: str) -> Path:
    """The package holds only a list. It downloads a folder on first use, and keeps it."""
    try:
        menagerie = importlib.import_module("mujoco_menagerie")
    except ImportError:
        problem = f"{MENAGERIE}{name} needs a package; pip install mujoco-menagerie, {_OR_OWN}"
        raise InputError(problem) from None
    folder, _, file = name.partition("/")
    if folder not in menagerie.names():
        maker = folder.partition("_")[0]
        related = [each for each in menagerie.names() if each.startswith(maker)]
        problem = unknown("Menagerie folder", folder, related or menagerie.names())
        raise InputError(f"{problem}; {_OR_OWN}")
    entry = menagerie.get(folder)
    cache = menagerie.Cache()
    if file not in (files := [point.file for point in entry.entry_points]):
        raise InputError(f"in {MENAGERIE}{folder}/FILE, {unknown('file', file, files)}")
    if not (cache.root or cache.is_cached(entry)):
        print(f"downloading {folder} from {cache.base_url} to {cache.dir}", file=sys.stderr)
    try:
        model = Path(entry.path(cache)) / file
    except (menagerie.MenagerieError, OSError) as error:
        raise InputError(
            f"cannot get {folder} from MuJoCo Menagerie ({one_line(error)}); load it once while "
            f"online, set MENAGERIE_ROOT to a clone of the Menagerie, {_OR_OWN}"
        ) from None
    if not model.is_file():
        raise InputError(f"{model} does not exist; update that copy of the Menagerie, {_OR_OWN}")
    return model
