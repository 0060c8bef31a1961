"""An OpenGL context that needs no display, and the remedy where there is none."""

import atexit
import contextlib
import gc
import importlib
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Flags
from simreal_deploy.common.errors import InputError, one_line

PACKAGES = {"egl": "libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri", "osmesa": "libosmesa6"}
"""Debian's and Ubuntu's, by MuJoCo's name for a backend. Both also work without a GPU."""
COLLECT_EVERY = 8  # contexts; the garbage collector cannot see the 12 MB that each one holds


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


class _Abandoned(threading.local):
    """How to free what this thread has dropped.

    The garbage collector must not do so: it would switch contexts in the middle of a drawing.
    """

    def __init__(self) -> None:
        self.closers: list[Callable[[], None]] = []
        self._calls = 0

    def free(self) -> None:
        self._calls += 1
        if self._calls % COLLECT_EVERY == 0:
            gc.collect()
        while self.closers:
            self.closers.pop()()


_abandoned = _Abandoned()


class Offscreen:
    """A model's meshes and textures in a context of their own, drawn into its offscreen buffer."""

    def __init__(self, model: mujoco.MjModel) -> None:
        _abandoned.free()
        self._gl = open_context()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._size = model.vis.global_.offwidth, model.vis.global_.offheight
        once = contextlib.ExitStack()
        once.callback(_free, self._gl, self._context)
        self.close = once.close
        weakref.finalize(self, _abandoned.closers.append, self.close)
        atexit.register(self.close)  # ahead of MuJoCo's own handler, which ends EGL
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def upload_texture(self, model: mujoco.MjModel, texture: int) -> None:
        self._gl.make_current()
        mujoco.mjr_uploadTexture(model, self._context, texture)

    def render(self, scene: mujoco.MjvScene) -> tuple[NDArray[np.uint8], Flags]:
        """(height, width, 3) the top row first, and (height, width) where there is anything."""
        width, height = self._size
        whole = mujoco.MjrRect(0, 0, width, height)
        pixels = np.empty((height, width, 3), np.uint8)
        depth = np.empty((height, width), np.float32)
        self._gl.make_current()
        mujoco.mjr_render(whole, scene, self._context)
        mujoco.mjr_readPixels(pixels, depth, whole, self._context)
        return np.ascontiguousarray(pixels[::-1]), depth[::-1] < 1


def _free(gl: Any, context: mujoco.MjrContext) -> None:
    """MuJoCo frees its buffers in whichever context is current."""
    gl.make_current()
    context.free()
    gl.free()
