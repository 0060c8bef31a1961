"""Stand-ins for a script's windows, gamepads and keyboards."""

from __future__ import annotations

import builtins
import collections
import contextlib
import importlib.machinery
import itertools
import os
import sys
import threading
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Iterator

from .virtual_time import VirtualTime

REPLACED = ("mujoco.viewer", "mujoco_viewer", "glfw", "pygame", "pynput", "keyboard", "sshkeyboard")
REPLACED_PADS = ("hid", "inputs", "evdev")
PAD_AXES = 6
MAX_PROMPTS = 5  # that are answered; a loop that reads commands then waits
_GLFW_KEYS = {"space": 32, "enter": 257, "tab": 258, "right": 262, "left": 263, "down": 264}
_GLFW_KEYS["up"] = 265


class Inert:
    """Has every attribute, and does nothing. It is false, zero and empty."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return _inert_attribute(self, name)

    def __call__(self, *args: Any, **keywords: Any) -> Inert:
        return Inert()

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (Inert,)

    def __enter__(self) -> Inert:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __index__(self) -> int:
        return 0

    def __len__(self) -> int:
        return 0

    __getitem__ = __or__ = __ror__ = __and__ = __call__


def _inert_attribute(owner: object, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    value = OSError if name.endswith(("Error", "Exception", "error")) else Inert()
    setattr(owner, name, value)
    return value


class _InertModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return _inert_attribute(self, name)


class _Present(Inert):
    def __bool__(self) -> bool:
        return True


def _inert(**attributes: Any) -> Inert:
    """An object that is there, and does nothing but this."""
    made = _Present()
    vars(made).update(attributes)
    return made


class Devices:
    """What the script gets in their place. There is one gamepad, whose sticks are `axes`."""

    def __init__(self, clock: VirtualTime) -> None:
        self.axes = [0.0] * PAD_AXES
        self.pad_is_read = False
        self._clock = clock
        self._key_handlers: list[Callable[[str], object]] = []
        self._modules: dict[str, ModuleType] = {}
        self._events: list[Any] = []

    def replaces(self, name: str) -> bool:
        """Not a module of the script's own, such as a keyboard.py beside it."""
        if not any(f"{name}.".startswith(f"{each}.") for each in REPLACED + REPLACED_PADS):
            return False
        top = name.partition(".")[0]
        return top == "mujoco" or not importlib.machinery.PathFinder.find_spec(top, sys.path[:1])

    def module(self, name: str) -> ModuleType:
        if name not in self._modules:
            self._modules[name] = module = _InertModule(name)
            vars(module).update(self._contents(name))
        return self._modules[name]

    def take_stdin(self) -> None:
        """A terminal in which nobody types, but for Enter at a prompt of the main thread."""
        if not hasattr(os, "openpty"):
            return
        keyboard, terminal = os.openpty()
        os.dup2(terminal, 0)
        self._key_handlers.append(lambda key: os.write(keyboard, f"{key}\n".encode()))
        ask = builtins.input

        prompts = itertools.count()

        def answer(prompt: object = "") -> str:
            is_main = threading.current_thread() is threading.main_thread()
            return "" if is_main and next(prompts) < MAX_PROMPTS else ask()

        builtins.input = answer

    def press(self, key: str) -> None:
        for handler in self._key_handlers:
            handler(key)

    def replace_rendering(self, mujoco: Any) -> None:
        for name in dir(mujoco):
            if name.startswith("mjr_"):
                setattr(mujoco, name, Inert())
        mujoco.MjrContext = mujoco.GLContext = Inert
        mujoco.Renderer = _Renderer

    def replace_windows(self, cv2: Any) -> None:
        cv2.imshow = cv2.namedWindow = cv2.destroyAllWindows = Inert()
        cv2.waitKey = lambda *delay: -1

    def _contents(self, name: str) -> dict[str, Any]:
        if name == "mujoco.viewer":
            return {"launch": self._launch, "launch_passive": self._window, "Handle": Inert}
        if name == "mujoco_viewer":
            return {"MujocoViewer": self._window}
        if name == "glfw":
            return self._glfw()
        if name == "pynput":
            return {"keyboard": self.module("pynput.keyboard")}
        if name == "pynput.keyboard":
            return {"Listener": self._listener}
        if name in ("pygame", "pygame.locals"):
            return self._pygame()
        return self._untouched_pad(name)

    def _untouched_pad(self, name: str) -> dict[str, Any]:
        """For the libraries that give a pad's events: one that is there, and sends none."""
        pad = _inert(name="gamepad", path="gamepad", read=self._no_events, read_loop=self._never)
        libraries: dict[str, dict[str, Any]] = {
            "hid": {"device": lambda: pad, "Device": lambda *_, **__: pad},
            "inputs": {
                "devices": _inert(gamepads=[pad]),
                "get_gamepad": self._no_events,
                "get_key": self._no_events,
            },
            "evdev": {"list_devices": lambda: ["gamepad"], "InputDevice": lambda path: pad},
            "sshkeyboard": {"listen_keyboard": self._listen},
        }
        return libraries.get(name, {})

    def _listen(self, on_press: Any = None, **_: Any) -> None:
        self._key_handlers += [on_press] if on_press else []
        self._never()

    def _window(self, model: Any, data: Any, *_: Any, key_callback: Any = None, **__: Any) -> Inert:
        mujoco = sys.modules["mujoco"]
        self._clock.start()
        if key_callback:
            self._on_glfw_key(key_callback)
        scene = mujoco.MjvScene(model, 1000)
        return _inert(
            cam=mujoco.MjvCamera(),
            opt=mujoco.MjvOption(),
            vopt=mujoco.MjvOption(),
            perturb=mujoco.MjvPerturb(),
            user_scn=scene,
            scn=scene,
            m=model,
            d=data,
            model=model,
            data=data,
            is_alive=True,
            is_running=lambda: True,
            lock=contextlib.nullcontext,
        )

    def _launch(self, model: Any = None, data: Any = None, loader: Any = None, **_: Any) -> None:
        """The managed viewer steps the physics itself, and the script has a control callback."""
        mujoco = sys.modules["mujoco"]
        if loader is not None:
            model, data = loader()[:2]
        data = mujoco.MjData(model) if data is None else data
        while True:  # the session ends the process
            mujoco.mj_step(model, data)
            self._clock.sleep(model.opt.timestep)

    def _on_glfw_key(self, callback: Callable[[int], None]) -> None:
        def handle(key: str) -> None:
            if len(key) == 1 or key in _GLFW_KEYS:
                callback(_GLFW_KEYS.get(key) or ord(key.upper()))

        self._key_handlers.append(handle)

    def _glfw(self) -> dict[str, Any]:
        def set_key_callback(window: Any, callback: Callable[..., None]) -> None:
            self._on_glfw_key(lambda code: callback(window, code, 0, 1, 0))

        codes = {**_GLFW_KEYS, **{chr(code): code for code in range(ord("0"), ord("Z") + 1)}}
        return {
            **{f"KEY_{key.upper()}": code for key, code in codes.items()},
            "RELEASE": 0,
            "PRESS": 1,
            "init": lambda: True,
            "create_window": lambda *_, **__: object(),
            "get_framebuffer_size": lambda window: (640, 480),
            "get_window_size": lambda window: (640, 480),
            "get_cursor_pos": lambda window: (0.0, 0.0),
            "get_time": lambda: sys.modules["time"].monotonic(),
            "set_key_callback": set_key_callback,
        }

    def _listener(self, on_press: Any = None, on_release: Any = None, **_: Any) -> Inert:
        def handle(key: str) -> None:
            named = self.module("pynput.keyboard").Key
            event = SimpleNamespace(char=key) if len(key) == 1 else getattr(named, key)
            for callback in filter(None, (on_press, on_release)):
                callback(event)

        self._key_handlers.append(handle)
        return _inert(running=True, is_alive=lambda: True, join=self._never)

    def _pygame(self) -> dict[str, Any]:
        def axis(index: int) -> float:
            self.pad_is_read = True
            return self.axes[index] if index < PAD_AXES else 0.0

        def events(*kinds: Any, **_: Any) -> list[Any]:
            taken = self._events[:]
            self._events.clear()
            return taken

        def handle(key: str) -> None:
            if len(key) == 1 or key == "space":
                code = 32 if key == "space" else ord(key.lower())
                self._events.append(_inert(type=768, key=code, unicode=chr(code)))

        def pause(milliseconds: float) -> None:
            self._clock.sleep(milliseconds / 1000)

        self._key_handlers.append(handle)
        pad = _inert(
            get_axis=axis,
            get_init=lambda: True,
            get_name=lambda: "simreal capture",
            get_numaxes=lambda: PAD_AXES,
            get_numbuttons=lambda: 16,
            get_numhats=lambda: 1,
            get_button=lambda index: 0,
            get_hat=lambda index: (0, 0),
        )
        pace = _inert(tick=lambda rate=0: self._clock.sleep(1 / rate if rate else 0.0))
        return {
            **{f"K_{key}": ord(key) for key in "0123456789abcdefghijklmnopqrstuvwxyz"},
            "K_SPACE": 32,
            "KEYDOWN": 768,
            "joystick": _inert(get_count=lambda: 1, Joystick=lambda index: pad),
            "event": _inert(get=events),
            "key": _inert(get_pressed=lambda: collections.defaultdict(bool)),
            "time": _inert(Clock=lambda: pace, wait=pause, delay=pause),
        }

    def _no_events(self, *_: Any, **__: Any) -> list[Any]:
        if threading.current_thread() is not threading.main_thread():  # or it would spin
            self._clock.sleep(1.0)
        return []

    def _never(self, *_: Any) -> None:
        threading.Event().wait()


class _Renderer(Inert):
    def __init__(self, model: Any, height: int = 240, width: int = 320, *_: Any, **__: Any) -> None:
        self.scene = self._scene = sys.modules["mujoco"].MjvScene(model, 1000)
        self.height = height
        self.width = width

    def render(self, **_: Any) -> Any:
        return sys.modules["numpy"].zeros((self.height, self.width, 3), "uint8")
