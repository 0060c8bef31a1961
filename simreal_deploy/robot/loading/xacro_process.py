"""The process that expands a xacro file: `python -m THIS FILE ARGUMENTS`, which answers in JSON.

The xacro library hands expressions to Python's `eval`, and its filter on names does not see into
a lambda or a comprehension. Here they are interpreted instead, and can reach only data, xacro's
own functions, and a few methods of strings, lists and dictionaries.
"""

import ast
import json
import os
import re
import resource
import sys
from pathlib import Path
from typing import Any, NoReturn

import simpleeval
import xacro

from simreal_deploy.common.errors import listed, one_line
from simreal_deploy.robot.loading.packages import find_displaced, package_folders

MAX_SECONDS = 10  # of the processor; a humanoid takes under one
MAX_BYTES = 2**31
UNFOUND = "/package_not_found/"  # most such paths are for Gazebo, and are never opened
_METHODS = {
    str: "split rsplit strip lstrip rstrip lower upper title capitalize replace join find count "
    "index startswith endswith partition rpartition isdigit zfill",
    list: "append extend insert pop remove index count copy reverse",
    tuple: "index count",
    dict: "get keys values items pop update copy setdefault",
}


def _attribute(value: Any, name: str) -> Any:
    if isinstance(value, xacro.NameSpace):
        return value[name]
    for kind, methods in _METHODS.items():
        if isinstance(value, kind) and name in methods.split():
            return getattr(value, name)
    if isinstance(value, dict):
        return value[name]
    raise ValueError(f".{name} is not allowed, since a model runs no code")


class _Interpreter(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    def _eval_attribute(self, node: ast.Attribute) -> Any:
        return _attribute(self._eval(node.value), node.attr)


def _interpret(expression: str, symbols: Any, _locals: object = None) -> Any:
    interpreter = _Interpreter()
    interpreter.names = interpreter.functions = symbols
    return interpreter.eval(expression, ast.parse(expression.strip(), mode="eval").body)


def _no_eval(*_: object) -> NoReturn:
    raise ValueError("this version of xacro would run the model as code")


class Expansion:
    def __init__(self, path: Path, given: dict[str, str]) -> None:
        self._path = path
        self._given = given
        self._arguments = dict(given)
        """The library adds each default to these."""
        self._used: set[str] = set()
        self._displaced: list[str] = []
        self._switches: set[str] = set()
        """The arguments that are a whole condition."""
        self._switched_off: list[str] = []
        self._absolute = xacro.abs_filename_spec
        self._parse = xacro.parse
        xacro.parse = self._read
        xacro.safe_eval = _interpret
        xacro.eval = _no_eval
        xacro.eval_extension = self._substitute
        xacro.abs_filename_spec = self._locate
        python = xacro._global_symbols["python"]
        for name in ("type", "vars", "repr"):
            dict.pop(python, name, None)
        python.update(isinstance=lambda value, kind: isinstance(value, kind))

    def _read(self, *source: object) -> Any:
        document = self._parse(*source)
        document.documentElement.setAttribute("name", "robot")  # often an argument, and unused
        for tag in ("xacro:if", "xacro:unless"):
            for element in document.getElementsByTagName(tag):
                self._switches.update(
                    re.findall(r"^\$\(arg (\w+)\)$", element.getAttribute("value"))
                )
        return document

    def _substitute(self, text: str) -> str:
        """The value of a `$(...)`."""
        command, *words = text[2:-1].split()
        match command, words:
            case "find" | "find-pkg-share", [package]:
                places = package_folders(package, self._path.parent)
                return str(next(filter(os.path.isdir, places), UNFOUND + package))
            case "arg", [name] if name in self._arguments:
                self._used.add(name)
                return self._arguments[name]
            case "arg", [name] if name in self._switches:  # its launch file would have set it
                self._switched_off.append(name)
                return "false"
            case "env", [name] if name in os.environ:
                return os.environ[name]
            case "arg" | "env", [name]:
                raise ValueError(f"{text} has no value")
            case "optenv", [name, *default]:
                return os.environ.get(name, " ".join(default))
            case "dirname" | "cwd", []:
                return str(Path(xacro.filestack[-1]).parent)
            case "eval", _:
                symbols = xacro.Table(xacro._global_symbols)
                for name, value in {**self._arguments, "true": "true", "false": "false"}.items():
                    symbols[name] = value
                return str(_interpret(" ".join(words), symbols))
        raise ValueError(f"{text} is no known substitution")

    def _locate(self, name: str) -> str:
        """The path of an include or a YAML file."""
        if not name.startswith(UNFOUND):
            return str(self._absolute(name))
        address = name.removeprefix(UNFOUND)
        if found := find_displaced(address, self._path.parent):
            self._displaced.append(address)
        return str(found or name)

    def answer(self) -> dict[str, Any]:
        try:
            xacro.init_stacks(str(self._path))
            document = xacro.parse(None, str(self._path))
            xacro.process_doc(document, mappings=self._arguments, verbosity=0)
            urdf = document.documentElement.toxml()
        except Exception as error:  # the library lets any error of a file through
            return {"problem": self._problem(error)}
        if unknown := sorted(self._given.keys() - self._used - self._declared()):
            known = listed(self._arguments.keys() - unknown, 30) or "none"
            return {"problem": f"has no argument {unknown[0]!r}, which xacro_args gives: {known}"}
        notes = {
            "xacro arguments that `xacro_args` does not give have their defaults": self._defaults(),
            "xacro switches without a default are off": self._switched_off,
            "files of packages that are not found are from beside the model": self._displaced,
        }
        return {"urdf": urdf, "notes": notes}

    def _declared(self) -> set[str]:
        """A file may declare an argument that it reads only under other arguments."""
        files = filter(os.path.isfile, [self._path, *xacro.all_includes])
        text = "".join(Path(file).read_text(errors="replace") for file in files)
        return {name for name in self._given if re.search(rf"\b{re.escape(name)}\b", text)}

    def _defaults(self) -> list[str]:
        names = self._used - self._given.keys()
        return [f"{name}={value}" for name, value in self._arguments.items() if name in names]

    def _problem(self, error: Exception) -> str:
        reason = one_line(error) or type(error).__name__
        reason = reason.partition(" [Errno")[0]  # it repeats itself
        if package := re.search(rf"{UNFOUND}([^/\s']+)", reason):
            return (
                f"needs the package {package[1]}; source its workspace, or put it beside this one"
            )
        inner = xacro.filestack[-1] if xacro.filestack else str(self._path)
        where = "" if inner == str(self._path) else f", in {inner}"
        defaults = f", where it now has {listed(self._defaults())}" if self._defaults() else ""
        return (
            f"cannot be expanded ({reason[:300]}{where}); fix it, or give its arguments as "
            f"`xacro_args` in a robot.yaml{defaults}"
        )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for limit, most in ((resource.RLIMIT_CPU, MAX_SECONDS), (resource.RLIMIT_AS, MAX_BYTES)):
        hard = resource.getrlimit(limit)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(limit, (most, most))
    json.dump(Expansion(Path(sys.argv[1]), json.loads(sys.argv[2])).answer(), sys.stdout)
