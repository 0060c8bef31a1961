"""An OpenGL context that needs no display, and the remedy where there is none."""

import importlib
import os
from typing import Any

from simreal_deploy.common.errors import InputError, one_line

PACKAGES = {"egl": "libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri", "osmesa": "libosmesa6"}
"""Debian's and Ubuntu's, by MuJoCo's name for a backend. Both also work without a GPU."""


def open_context() -> Any:
    """A context of EGL, or of OSMesa if MUJOCO_GL says so. It is current until the next is made.

    `mujoco.GLContext` is chosen when MuJoCo is imported, and by default needs a display.
    """
    backend = "osmesa" if os.environ.get("MUJOCO_GL", "").strip().lower() == "osmesa" else "egl"
    if (platform := os.environ.get("PYOPENGL_PLATFORM") or backend).lower() != backend:
        problem = f"is {platform}, and rendering needs {backend}; unset it"
        raise InputError(problem, field="PYOPENGL_PLATFORM")
    try:
        kind = importlib.import_module(f"mujoco.{backend}").GLContext
        # One that fails half made would print a traceback from its __del__, for want of this.
        context = type("GLContext", (kind,), {"_context": None})(1, 1)
        context.make_current()
    except Exception as error:  # PyOpenGL has no one error for a library that is missing
        raise InputError(
            f"rendering needs OpenGL through {backend}, which does not start here "
            f"({one_line(error)}); on Debian or Ubuntu, apt install {PACKAGES[backend]}"
        ) from None
    return context


def require_opengl() -> None:
    """Refuse now what a renderer would refuse after the simulation has run."""
    open_context().free()
