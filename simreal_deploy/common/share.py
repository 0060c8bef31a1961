"""Finds the files that ship with the package, however it was installed."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from simreal_deploy.common.errors import InputError, SimrealError


@functools.cache
def share_folder() -> Path:
    """The folder that holds launch/, config/ and models/."""
    package = Path(__file__).resolve().parents[1]
    if (package.parent / "package.xml").is_file():  # a checkout
        return package.parent
    for prefix in package.parents:
        if (prefix / "share/simreal_deploy/package.xml").is_file():
            return prefix / "share/simreal_deploy"
    raise SimrealError(f"no share/simreal_deploy above {package}; install the package again")


def _holds_yaml(path: Path) -> bool:
    from simreal_deploy.common.yaml_file import read_yaml  # `simreal --help` needs no YAML

    try:
        read_yaml(path)
    except InputError:
        return False
    return True


def _find(
    given: str | Path, kind: str, shipped: dict[str, Path], fits: Callable[[Path], bool]
) -> Path:
    """A path that has a shipped name wins only if it `fits`, which means that it is of that kind.

    So the folder that `--record warm` makes does not hide the world `warm`.
    """
    path = user_path(given)
    exists = str(given) and os.path.exists(path)  # noqa: PTH110 - pathlib's raises on a long name
    if exists and (str(given) not in shipped or fits(path)):
        return path
    if str(given) in shipped:
        return shipped[str(given)]
    problem = f"no such {kind}; give a path, or one that ships: {', '.join(sorted(shipped))}"
    raise InputError(problem, file=given)


def find_robot(given: str | Path) -> Path:
    """A robot's file, from a path or the name of one that ships."""
    files = (share_folder() / "config/robots").glob("*.yaml")
    shipped = {file.stem: file for file in files}
    path = _find(
        given, "robot", shipped, lambda path: (path / "robot.yaml").is_file() or _holds_yaml(path)
    )
    return path / "robot.yaml" if path.is_dir() else path


def _find_folder(given: str | Path, kind: str, shipped: str, main: str, problem: str) -> Path:
    """A folder that is known by its `main` file. `problem` is the error if that is absent."""
    files = (share_folder() / shipped).glob(f"*/{main}")
    folders = {file.parent.name: file.parent for file in files}
    path = _find(given, kind, folders, lambda path: (path / main).is_file())
    folder = path.parent if path.name == main else path
    if not (folder / main).is_file():
        raise InputError(problem, file=given)
    return folder


def find_bundle(given: str | Path) -> Path:
    """A bundle's folder, from a path to it or its policy.yaml, or the name of one that ships."""
    problem = "is not a bundle, a folder with a policy.yaml; make one with `simreal import`"
    return _find_folder(given, "bundle", "models/policies", "policy.yaml", problem)


def find_estimator(given: str | Path) -> Path:
    """An estimator's folder, from a path to it or its YAML file, or the name of one that ships."""
    problem = "is not a folder with an estimator.yaml; make one with `simreal estimator`"
    return _find_folder(given, "estimator", "models/estimators", "estimator.yaml", problem)


def split_paths(text: str) -> list[str]:
    """Several paths in one argument, separated as in PATH."""
    return [path for path in text.split(os.pathsep) if path]


def state_folder() -> Path:
    """As the XDG Base Directory Specification has it, which ignores a relative path."""
    stated = Path(os.environ.get("XDG_STATE_HOME", ""))
    default = Path(os.path.expanduser("~/.local/state"))  # noqa: PTH111 - Path.home() may raise
    return (stated if stated.is_absolute() else default) / "simreal"


def user_path(given: str | Path) -> Path:
    """With `~` expanded; one that names no user is left as it is."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 - pathlib's raises on an unknown user


def find_family(given: str | Path) -> Path:
    """A family's description, from a path or the name of one that ships."""
    files = (share_folder() / "config/families").glob("*.yaml")
    return _find(given, "family", {file.stem: file for file in files}, _holds_yaml)


def find_world(given: str | Path) -> Path:
    """A world's file, from a path or the name of one that ships."""
    files = (share_folder() / "config/worlds").glob("*.yaml")
    return _find(given, "world", {file.stem: file for file in files}, _holds_yaml)
