"""Reads a run's options from a ROS parameter file, which may hold other nodes' parameters too."""

import difflib
import fnmatch
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.share import user_path
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.ros.config.option import Declaration, Node, Option, declarations
from simreal_deploy.ros.config.run_options import NodeOptions, RunOptions

_PARAMETERS = "ros__parameters"
_NODES = [
    node.executable for node in (Node.ROBOT, Node.POLICY, Node.RECORDER, Node.TWIN, Node.VIEW)
]
_OPTIONS = declarations(RunOptions)
# These have no launch argument, and go to the nodes as they are. A run sets NodeOptions' others.
_NODE_PARAMETERS = {
    "direct": declarations(NodeOptions)["direct"],
    "split_mib": declarations(NodeOptions)["split_mib"],
    "use_sim_time": Declaration("use_sim_time", bool, False, Option("ROS's own.", Node.ALL)),
}
_KNOWN = _OPTIONS | _NODE_PARAMETERS
_MISSPELT = 0.85  # difflib's ratio: `frist_run` has 0.89 with ours, and `robot_id` has 0.77


class NoSectionError(InputError):
    """The file is for other nodes only."""


class FileSettings(NamedTuple):
    options: dict[str, Any]
    """Fields of `RunOptions`."""
    node_parameters: dict[str, dict[str, Any]]
    """By executable."""
    notes: list[str]

    def arguments(self, process: str) -> list[str]:
        """What to add to the `--ros-args` of a process, such as `policy_node_kick`."""
        (values,) = (
            each for node, each in self.node_parameters.items() if process.startswith(node)
        )
        return [word for key in values for word in ("-p", f"{key}:={json.dumps(values[key])}")]


class _Section(NamedTuple):
    name: str
    """As the file has it, such as `/**` or `/left/robot_node`."""
    parameters: Mapping[Any, Any]

    @property
    def tokens(self) -> list[str]:
        return _tokens(self.name)

    @property
    def is_shared(self) -> bool:
        """It may be meant for other nodes too."""
        return not self.tokens or "*" in self.tokens[-1]

    @property
    def precedence(self) -> tuple[bool, int]:
        """A node's name beats a wildcard, and then a longer namespace beats a shorter."""
        return not self.is_shared, sum("*" not in token for token in self.tokens)

    def nodes(self, namespace: str) -> list[str]:
        """Those of ours that it is for. A bare name holds in any namespace, as Nav2 has it."""
        if self.name in _NODES:
            return [self.name]
        return [node for node in _NODES if _matches(self.tokens, [*_tokens(namespace), node])]


NO_FILE = FileSettings({}, {node: {} for node in _NODES}, [])


def read_parameter_file(file: str, namespace: str | None = None, outer: str = "") -> FileSettings:
    """`namespace` is the one that the user gave; with None, the file may give one.

    `outer` is the namespace that an including launch file has pushed.
    """
    path = user_path(file)
    with located(path):
        sections = list(_sections(read_yaml(path), ""))
        if namespace is None:
            chosen = _choose(sections, outer, ["namespace"])
            namespace = chosen.get("namespace", "")
        full = join_namespaces(outer, namespace)
        ours = [section for section in sections if section.nodes(full)]
        if not ours:
            problem = (
                f"has no section for our nodes in namespace /{full.strip('/')}, only "
                f"{listed(each.name for each in sections)}; give the namespace, or use `/**`"
            )
            raise NoSectionError(problem)
        notes = [f"{file}: {note}" for each in sections for note in _check(each, each in ours)]
        options = _choose(ours, full, _OPTIONS) | {"namespace": namespace}
        return FileSettings(options, _node_parameters(ours, full), notes)


def join_namespaces(outer: str, namespace: str) -> str:
    return (
        namespace if namespace.startswith("/") or not outer else f"{outer.rstrip('/')}/{namespace}"
    )


def _tokens(name: str) -> list[str]:
    return [token for token in name.split("/") if token]


def _matches(pattern: Sequence[str], name: Sequence[str]) -> bool:
    """`*` stands for one part of a name, and `**` for any number of parts."""
    reached = {0}  # how many parts of the name the pattern so far can have matched
    for token in pattern:
        if token == "**":
            reached = set(range(min(reached, default=len(name) + 1), len(name) + 1))
        else:
            left = [count for count in reached if count < len(name)]
            reached = {count + 1 for count in left if fnmatch.fnmatchcase(name[count], token)}
    return len(name) in reached


def _sections(content: Mapping[Any, Any], name: str) -> Iterator[_Section]:
    """A namespace may be a key of its own, with its nodes below it."""
    for key, value in content.items():
        below = f"{name.rstrip('/')}/{str(key).lstrip('/')}" if name else str(key)
        if key == _PARAMETERS and name and isinstance(value, dict | None):
            yield _Section(name, value or {})
        elif key != _PARAMETERS and isinstance(value, dict):
            yield from _sections(value, below)
        else:
            problem = (
                f"is out of place; put parameters as `name: value` under `{_PARAMETERS}:`, "
                "with two underscores, and that under `/**:` or a node's name"
            )
            raise InputError(problem, field=below)


def _check(section: _Section, is_ours: bool) -> list[str]:
    """Refuse what looks like a mistake. Gives notes on what is left to other nodes."""
    if not is_ours:
        if not section.parameters.keys() & _OPTIONS.keys():
            return []
        if section.is_shared or section.tokens[-1] in _NODES:
            return [f"{section.name} is for another namespace"]
        if near := difflib.get_close_matches(section.tokens[-1], _NODES, 1, _MISSPELT):
            raise InputError(f"is none of our nodes; did you mean {near[0]}?", field=section.name)
        return [f"{section.name} is none of our nodes, so its parameters are not ours"]
    unknown = [str(key) for key in section.parameters if key not in _KNOWN]
    for key in unknown:
        spelling = key.lower().replace("-", "_")
        near = difflib.get_close_matches(
            spelling, _KNOWN, 1, _MISSPELT if section.is_shared else 0.6
        )
        if near or not section.is_shared:
            hint = f"did you mean {near[0]!r}? If not, " if near else ""
            problem = (
                f"is no option of a run; {hint}remove it, or put it under its own node's name. "
                "`simreal run --help` lists the options"
            )
            raise InputError(problem, field=f"{section.name}.{key}")
    return [f"{listed(unknown)} under {section.name} is for other nodes"] if unknown else []


def _choose(sections: Sequence[_Section], namespace: str, keys: Collection[str]) -> dict[str, Any]:
    """An option holds for the whole run, whichever of our nodes it stands under."""
    values: dict[str, Any] = {}
    named: dict[str, _Section] = {}
    for section in sorted(sections, key=lambda each: each.precedence):
        if not (nodes := section.nodes(namespace)):
            continue
        for key in (key for key in keys if key in section.parameters):
            value = _value(section, key)
            other = named.get(key)
            if other and other.nodes(namespace) != nodes and values[key] != value:
                problem = f"differs from that under {other.name}; a run has one value, so keep one"
                raise InputError(problem, field=f"{section.name}.{key}")
            values[key] = value
            if not section.is_shared:
                named[key] = section
    return values


def _node_parameters(sections: Sequence[_Section], namespace: str) -> dict[str, dict[str, Any]]:
    found = {}
    for node in _NODES:
        own = [section for section in sections if node in section.nodes(namespace)]
        found[node] = _choose(own, namespace, _NODE_PARAMETERS)
    return found


def _value(section: _Section, key: str) -> Any:
    with located(field=section.name):
        value = _KNOWN[key].from_file(section.parameters[key])
        _KNOWN[key].check(value)
    return value
