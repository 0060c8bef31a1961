"""Each command of the manual is one that the product takes. None is run here."""

import ast
import dataclasses
import functools
import itertools
import re

import pytest
import typer
from support import manual
from support.needs import ROOT

from simreal_deploy.cli.main import app
from simreal_deploy.ros.config.run_options import RunOptions

PLACEHOLDER = re.compile(r"[A-Z][A-Z_0-9]*(\.\.\.)?|\.\.\.")
SHIPPED = {"--robot": "config/robots", "--world": "config/worlds"}


def strings(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    return {node.value for node in nodes if isinstance(node, ast.Constant)}


@functools.cache
def subcommands(whole):
    found = typer.main.get_command(app).commands
    for command in found.values():
        for parameter in command.params:
            parameter.required = parameter.required and whole
    return found


def flags(command):
    return {"--help"}.union(*(each.opts + each.secondary_opts for each in command.params))


def simreal(words, whole):
    if not words or words[0] == "--help" or PLACEHOLDER.fullmatch(words[0]):
        return
    assert words[0] in subcommands(whole), "no such command"
    command = subcommands(whole)[words[0]]
    values = ["1" if PLACEHOLDER.fullmatch(word) else word for word in words[1:]]
    if not whole and values and values[-1].startswith("--"):  # a sentence may name a flag alone
        assert values.pop() in flags(command), "no such flag"
    command.make_context(words[0], [word for word in values if word != "--help"])
    if whole and words[0] == "run" and not {"--params-file", "--help"} & set(words):
        assert {"--policy", "--robot"} <= set(words), "a flag is missing"
    for flag, value in itertools.pairwise(words):
        if flag in SHIPPED and re.fullmatch(r"[a-z]\w*", value):
            assert (ROOT / SHIPPED[flag] / f"{value}.yaml").is_file(), f"{value} does not ship"


def ros2(words, whole):
    if words[1:2] != ["simreal_deploy"] or len(words) < 3:
        return
    if words[0] == "run":
        assert f'"{words[2]} = ' in (ROOT / "setup.py").read_text(), "no such executable"
    if words[0] == "launch":
        assert (ROOT / "launch" / words[2]).is_file(), "no such launch file"
        defaults = {field.name: field.default for field in dataclasses.fields(RunOptions)}
        defaults["params_file"] = ""
        given = dict(word.split(":=") for word in words[3:] if not word.startswith("--"))
        for name, value in given.items():
            assert name in defaults, f"no argument {name}"
            assert not isinstance(defaults[name], bool) or value in ("true", "false"), "no flag"
        if whole and "--show-args" not in words and "params_file" not in given:
            assert {"policy", "robot"} <= given.keys(), "an argument is missing"


def source_of(module):
    path = ROOT / module.replace(".", "/")
    return path / "__main__.py" if path.is_dir() else path.with_suffix(".py")


def python(words, whole):
    if words[:1] == ["-m"] and words[1].startswith("training"):
        script = source_of(words[1])
    elif words and words[0].startswith(("benchmarks/", "training/", "test/")):
        script = ROOT / words[0]
    else:
        return
    assert script.is_file(), "no such script"
    known = strings(script) | {"--help"}
    for shared in re.findall(r"^from (training\S*) import", script.read_text(), re.MULTILINE):
        known |= strings(source_of(shared))
    if "parse_args" not in script.read_text():  # it hands its flags on to `simreal run`
        known |= flags(subcommands(whole)["run"])
    for word in words:
        assert not word.startswith("--") or word.split("=")[0] in known, f"no flag {word}"
        assert not word.startswith("benchmarks/") or (ROOT / word).exists(), f"no file {word}"


def make(words, whole):
    rules = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {word for word in words if "=" not in word} <= set(rules), "no such target"


def pip(words, whole):
    for extras in re.findall(r"(?:\.|simreal_deploy)\[([\w,]+)\]", " ".join(words)):
        assert set(extras.split(",")) <= strings(ROOT / "setup.py"), "no such extra"


PROGRAMS = {each.__name__: each for each in (simreal, ros2, python, make, pip)}


def problem(line, whole=True):
    """What is wrong with a line, or None. A sentence need not give a `whole` command."""
    line = re.sub(r"(?<= )\[([^\]]*)\]", r"\1", line)  # what is optional has to work too
    try:
        for program, *words in manual.commands(line):
            if program in PROGRAMS:
                PROGRAMS[program](words, whole)
    except Exception as error:  # typer keeps its usage errors' classes to itself
        return f"{line}: {type(error).__name__}: {str(error).splitlines()[:1]}"
    return None


def is_ours(line):
    return line.split(" ")[0] in PROGRAMS


@pytest.mark.parametrize("page", manual.PAGES, ids=manual.name)
def test_the_commands_of_a_page_are_understood(page):
    lines = [line for block in manual.blocks(page, "sh") for line in manual.lines(block)]
    for block in manual.blocks(page, "", "yaml"):
        plain = [re.sub(r"^\s*(- )?(run: )?", "", line) for line in manual.lines(block)]
        lines += [line for line in plain if is_ours(line)]
    spans = [each.content for each in manual.inline(page, "code_inline") if is_ours(each.content)]
    problems = [*map(problem, lines), *(problem(span, whole=False) for span in spans)]
    assert not any(problems), "\n".join(filter(None, problems))


@pytest.mark.parametrize(
    ("sound", "broken"),
    [
        ("simreal demo", "simreal dem"),
        ("A=1 simreal demo --duration 2 > log", "A=1 simreal demo --duration -2 > log"),
        ("cd x && simreal demo [--record DIR]", "cd x && simreal demo [--into DIR]"),
        ("simreal check B --robot go2  # [a note]", "simreal check B"),
        ("simreal check B --robot go2.xml", "simreal check B --robot go3"),
        ("ros2 run simreal_deploy view_node", "ros2 run simreal_deploy viewer"),
        (
            "ros2 launch simreal_deploy sim.launch.py policy:=p robot:=r start:=true",
            "ros2 launch simreal_deploy sim.launch.py policy:=p robot:=r begin:=true",
        ),
        ("python benchmarks/tick.py B R", "python benchmarks/tock.py B R"),
        ("python -m training.go2 --seed 1", "python -m training.go2 --sead 1"),
        ("make test ARGS=-x", "make tests"),
        ("pip install '.[ros,view]'", "pip install '.[ros,viewer]'"),
    ],
)
def test_a_mistake_would_be_found(sound, broken):
    assert problem(sound) is None
    assert problem(broken)
