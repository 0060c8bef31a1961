"""Disables each check of simreal_deploy/safety in turn, and lists those that no test misses.

    python test/mutate_safety.py [guard limits ... | --changed]

A check is the condition of an `if`, forced false; an operand of and, or, & or |, dropped; or a
`raise`, removed. In a temporary copy of the package each gets a switch. One run of test/safety
notes in which tests each check has any say. Then, for each check, a fork of this process runs
those tests with the check off, until one fails: first those that failed for the last few
checks, then the nearest file.

A module in which no check survives gets its digest noted in .ci/mutated.json. `--changed` takes the
modules that differ from that note.
"""

import ast
import gc
import hashlib
import json
import mmap
import os
import shutil
import signal
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads do not survive a fork

import hypothesis
import numpy as np
import pytest
from _pytest.runner import runtestprotocol

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "simreal_deploy"
PASSED = ROOT / ".ci/mutated.json"
TEST_TIMEOUT = 120  # s, after which a test counts as hung, and so as failed
SLOW = 0.5  # s; such tests come last
COMPILED = {"conduct", "limits", "monitors", "transients"}  # switches need them as plain Python
SURVIVED = 42  # an exit code that no crash gives

# These only choose a quicker way to the same result. No test can miss them, so none is run.
SPEED_ONLY = {
    "forecast": [
        "if not (self._loaded or read.any() or self.trend.heard.any())",
        "& self.trend.heard",
    ],
    "guard": [
        *("if batch", "and active", "and robot.floating", "and self._safe_state.has_fingers"),
        *("and self._batch", "and not self._remaining.all()"),
    ],
    "monitors": [
        "if every(finite) and every(signed)",
        "if not np.count_nonzero(holds)",
        "if not np.count_nonzero(joints | imu)",
        "if self._batch",
        # Without one of these, `_clearly_healthy` only says no more often.
        "and watch_imu",
        "and _repeats(state, last[robot], imu, imu + IMU_SIZE, 1)"
        " or _uprightness(quat, up) <= least_uprightness",
        "if state[at] != last[at]",
    ],
    "wind_down": ["and forecast.update(now, state, command)"],
    "ramp": ["if now >= self.end"],
    "safe_state": ["if not safe.kp.any()"],
}


class Switches(ast.NodeTransformer):
    """Passes each check's value through `__check__`, and lists it in `checks`."""

    def __init__(self, module, checks):
        self._module = module
        self._checks = checks

    def _switched(self, node, kind, neutral, value=None):
        self._checks.append((self._module, node.lineno, f"{kind} {ast.unparse(node)}"))
        number = ast.Constant(len(self._checks) - 1)
        arguments = [number, value or self.visit(node), ast.Constant(neutral)]
        return ast.Call(ast.Name("__check__", ast.Load()), arguments, [])

    def visit_If(self, node):
        if ast.unparse(node.test) == "TYPE_CHECKING":
            return node
        test = self._switched(node.test, "if", False)
        node.test = ast.Constant(True)
        self.generic_visit(node).test = test
        return node

    def visit_IfExp(self, node):
        return self.visit_If(node)

    def visit_comprehension(self, node):
        node.ifs = [self._switched(test, "if", False) for test in node.ifs]
        node.iter = self.visit(node.iter)
        return node

    def visit_BoolOp(self, node):
        both = isinstance(node.op, ast.And)
        node.values = [self._switched(each, "and" if both else "or", both) for each in node.values]
        return node

    def visit_BinOp(self, node):
        if not isinstance(node.op, ast.BitAnd | ast.BitOr):
            return self.generic_visit(node)
        both = isinstance(node.op, ast.BitAnd)
        node.left, node.right = (
            self.visit(each)
            if isinstance(getattr(each, "op", None), type(node.op))
            else self._switched(each, "&" if both else "|", both)
            for each in (node.left, node.right)
        )
        return node

    def visit_Raise(self, node):
        return ast.If(self._switched(node, "without", False, ast.Constant(True)), [node], [])

    # In an annotation, | is no check.
    def visit_arg(self, node):
        return node

    def visit_AnnAssign(self, node):
        node.value = node.value and self.visit(node.value)
        return node

    def visit_FunctionDef(self, node):
        if "cached_property" in map(ast.unparse, node.decorator_list):  # a fork would inherit it
            node.decorator_list = [ast.Name("property", ast.Load())]
        node.body = [self.visit(statement) for statement in node.body]
        return node


class Trial:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, checks):
        self._checks = checks
        self._off = None
        self._item = None
        self._witnesses = defaultdict(set)
        self._seconds = {}
        self.survivors = []
        self.weak_modules = set()
        self._killers = []
        self._running = np.frombuffer(mmap.mmap(-1, 8), np.int64)  # shared with the forks

    def check(self, number, value, neutral):
        array = isinstance(value, np.ndarray | np.generic)
        if number == self._off:
            return np.full_like(value, neutral) if array else neutral
        new = self._item and self._item not in self._witnesses[number]
        if new and ((value != neutral).any() if array else bool(value) != neutral):
            self._witnesses[number].add(self._item)
        return value

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self):
        phases = [hypothesis.Phase.explicit, hypothesis.Phase.generate]  # shrinking is slow
        hypothesis.settings.register_profile("quick", hypothesis.settings.default, phases=phases)
        hypothesis.settings.load_profile("quick")

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("the tests cannot be collected", 2)
        for self._item in session.items:
            reports = runtestprotocol(self._item, log=False)
            if failed := [report.longreprtext for report in reports if report.failed]:
                pytest.exit(f"{self._item.nodeid} fails with all checks on:\n{failed[0]}", 2)
            self._seconds[self._item] = sum(report.duration for report in reports)
        self._item = None
        self._items = session.items
        gc.freeze()  # or each fork copies all memory
        for number, (module, line, source) in enumerate(self._checks):
            if not number or module != self._checks[number - 1][0]:
                print(f"{module}.py", flush=True)
            harmless = source in SPEED_ONLY.get(module, ())
            if harmless or self._survives(number, module):
                note = "speed only" if harmless else "SURVIVED"
                print(f"{note}: {module}.py:{line}: {source}", flush=True)
                self.survivors.append(note)
                self.weak_modules |= set() if harmless else {module}
        return True

    def _survives(self, number, module):
        def nearness(item):
            seconds = self._seconds[item]
            fresh = item not in self._killers[-3:]
            return fresh, seconds > SLOW, item.path.stem != f"test_{module}", seconds

        if child := os.fork():
            if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == SURVIVED:
                return True
            self._killers.append(self._items[self._running[0]])
            return False
        self._off = number
        code = 1
        try:
            for item in sorted(self._witnesses[number], key=nearness):
                signal.alarm(TEST_TIMEOUT)
                self._running[0] = self._items.index(item)
                item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # they are slow
                if any(report.failed for report in runtestprotocol(item, log=False)):
                    break
            else:
                code = SURVIVED
        finally:
            os._exit(code)


def main(modules):
    sources = {path.stem: path for path in sorted((ROOT / PACKAGE / "safety").glob("*.py"))}
    digests = {name: hashlib.sha256(at.read_bytes()).hexdigest() for name, at in sources.items()}
    passed = json.loads(PASSED.read_text())
    if modules == ["--changed"]:
        modules = [name for name in sources if passed.get(name) != digests[name]]
        if not modules:
            print("safety/ is as it was when its mutation test last passed")
            return
    if odd := set(modules) - set(sources):
        sys.exit(f"safety/ has no {', '.join(sorted(odd))}; it has {', '.join(sources)}")
    if COMPILED & set(modules or sources):
        os.environ["NUMBA_DISABLE_JIT"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        checks = []
        for name in (PACKAGE, "test"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("setup.cfg", "package.xml", "config", "models"):
            (copy / name).symlink_to(ROOT / name)
        for module in modules or sources:
            tree = Switches(module, checks).visit(ast.parse(sources[module].read_text()))
            text = ast.unparse(ast.fix_missing_locations(tree))
            (copy / sources[module].relative_to(ROOT)).write_text(text)
        trial = Trial(checks)
        sys.modules["builtins"].__check__ = trial.check
        sys.path.insert(0, folder)
        os.chdir(copy)
        words = ["-qq", "-s", "-Wignore", f"--basetemp={copy / 'tmp'}", "test/safety"]
        if code := pytest.main(words, [trial]):
            sys.exit(code)
    passed |= {name: digests[name] for name in set(modules or sources) - trial.weak_modules}
    PASSED.write_text(json.dumps(passed, indent=2, sort_keys=True) + "\n")
    survived = trial.survivors.count("SURVIVED")
    print(
        f"{len(checks)} checks: {len(checks) - len(trial.survivors)} failed a test when off, "
        f"{len(trial.survivors) - survived} are for speed only, {survived} survived"
    )
    sys.exit(survived > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
