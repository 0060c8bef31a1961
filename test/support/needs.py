"""Skips a test that lacks something. With SIMREAL_REQUIRE_ALL=1, as in CI, it fails instead."""

import ctypes.util
import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def _lacking(reason):
    if os.environ.get("SIMREAL_REQUIRE_ALL") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def shared():
    if not (SHARED / "policies/cases.yaml").is_file():
        _lacking("the public policies are not in ../shared")
    return SHARED


def program(name):
    return shutil.which(name) or _lacking(f"{name} is not on the PATH")


def module(name):
    if importlib.util.find_spec(name) is None:
        _lacking(f"{name} is not installed")


def video():
    module("av")
    opengl()


def opengl():
    if not ctypes.util.find_library("EGL"):
        _lacking("libEGL is not installed")
