"""Carries out one run's plan, records it, and ends the script's process."""

from __future__ import annotations

import atexit
import json
import math
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .networks import Networks
from .physics import Physics
from .stand_ins import PAD_AXES, Devices
from .variables import Variable, Variables
from .virtual_time import VirtualTime

SEARCH_TICK = 3
QUIET_TICKS = 20
"""A survey leaves the script alone for so long, and then pulses each variable and stick."""
PULSE = (0.25, 0.3, 0.4)  # in successive ticks, after which it has its old value for one
MAX_PULSED = 60
MAX_WAIT = 30.0  # simulated s without a call of a network
MAX_CALLS = 5000  # without a step
KEY_INTERVAL = 2.0  # simulated s
STICK = "stick "


class Session:
    """A tick is the calls of networks between two steps.

    The plan has `ticks`, or null for a survey; `keys` to press; `settings`, each variable's or
    stick's value at each tick; and `offsets`, each a network, an input, a column, and what to add
    to that column at each tick.
    """

    def __init__(
        self, folder: Path, plan: dict[str, Any], clock: VirtualTime, devices: Devices
    ) -> None:
        self.physics = Physics(self._before_step, self._after_step)
        self.networks = Networks(self._before_call, self._after_call)
        self._folder = folder
        self._plan = plan
        self._clock = clock
        self._devices = devices
        self._variables = Variables()
        self._keys = list(plan["keys"])
        self._idle = 0.0
        self._simulated = 0.0
        self._calls = 0
        self._restart()
        clock.after_sleep = self._apply_settings
        atexit.register(self._save, "ended")

    def _restart(self) -> None:
        self._ticks: list[dict[str, Any]] = []
        self._found: dict[str, Variable] = {}
        self._settings: dict[str, list[float | None]] = dict(self._plan["settings"])
        self._length = self._plan["ticks"] or math.inf
        self._pulses: dict[str, int] = {}

    def _before_step(self) -> None:
        if self.physics.was_reset:
            if len(self._ticks) > QUIET_TICKS:
                self._finish("reset")
            self.physics.forget()
            self._restart()
        self._clock.step(self.physics.model.opt.timestep)

    def _after_step(self) -> None:
        timestep = self.physics.model.opt.timestep
        self._calls = 0
        self._idle += timestep
        self._simulated += timestep
        pressed = len(self._plan["keys"]) - len(self._keys)
        if self._keys and self._simulated >= KEY_INTERVAL * pressed:
            self._devices.press(self._keys.pop(0))
        if self._idle > MAX_WAIT:
            self._finish("idle")
        self._apply_settings()

    def _apply_settings(self) -> None:
        """For the coming tick. A script may also read its command after the network's call."""
        tick = len(self._ticks)
        if not tick or self._ticks[-1]["step"] == self.physics.count:
            return
        for name, values in self._settings.items():
            value = values[tick] if tick < len(values) else None
            if value is not None and name.startswith(STICK):
                self._devices.axes[int(name[len(STICK) :])] = value
            elif value is not None and name in self._found:
                self._variables.write(self._found[name], value)

    def _before_call(self, network: str) -> dict[str, Any]:
        self._idle = 0.0
        self._calls += 1
        if self._calls > MAX_CALLS:
            self._finish("no steps")
        if self.physics.data is None:
            return {}
        if not self._ticks or self._ticks[-1]["step"] != self.physics.count:
            if len(self._ticks) >= self._length:
                self._finish("done")
            self._begin_tick()
        offsets: dict[str, Any] = {}
        for name, key, size, column, values in self._plan["offsets"]:
            if name == network and values[len(self._ticks) - 1]:
                offsets.setdefault(key, np.zeros(size))[column] = values[len(self._ticks) - 1]
        return offsets

    def _begin_tick(self) -> None:
        self._variables.look()
        tick = len(self._ticks)
        if tick <= SEARCH_TICK:
            self._found = {str(each): each for each in self._variables.search()}
            if self._plan["ticks"]:
                self._found = {n: v for n, v in self._found.items() if n in self._plan["watched"]}
        row: dict[str, Any] = {"step": self.physics.count}
        row.update({f"reading/{key}": value for key, value in self.physics.readings().items()})
        for name, variable in self._found.items():
            row[f"variable/{name}"] = self._variables.read(variable)
        self._ticks.append(row)
        quiet_from = KEY_INTERVAL * (len(self._plan["keys"]) - 0.5)
        if self._length == math.inf and tick >= QUIET_TICKS and self._simulated > quiet_from:
            self._plan_pulses()

    def _plan_pulses(self) -> None:
        held = {}
        for name in self._found:
            values = [row[f"variable/{name}"] for row in self._ticks[SEARCH_TICK - QUIET_TICKS :]]
            if np.ptp(values) == 0:
                held[name] = values[0]
        likely = sorted(held, key=lambda name: "cmd" not in name and "command" not in name)
        held = {name: held[name] for name in likely[:MAX_PULSED]}
        if self._devices.pad_is_read:
            held.update({f"{STICK}{axis}": 0.0 for axis in range(PAD_AXES)})
        tick = len(self._ticks)
        for name, value in held.items():
            size = 1 + 0.01 * len(self._pulses)  # so that no pulse looks like another's history
            size *= -1 if value > 0.5 else 1  # it may be at a limit
            pulse = [value + size * height for height in (*PULSE, 0.0)]
            self._settings[name] = [*[None] * tick, *pulse]
            self._pulses[name] = tick
            tick += len(pulse) + 1
        self._length = tick + QUIET_TICKS

    def _after_call(self, network: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        if self._ticks:
            for side, tensors in (("input", inputs), ("output", outputs)):
                for key, values in tensors.items():
                    self._ticks[-1][json.dumps([side, network, key])] = values

    def _finish(self, ending: str) -> None:
        self._save(ending)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)

    def _save(self, ending: str) -> None:
        """Only the last stretch of ticks that are alike: a script may warm its network up."""
        if not self.physics.count and not self._calls:
            return  # a launcher, or the script failed early
        ticks = self._ticks if ending == "done" else self._ticks[:-1]
        shapes = [
            {key: np.shape(value) for key, value in row.items() if key.startswith("[")}
            for row in ticks
        ]
        usual = shapes[len(shapes) // 2] if shapes else {}
        alike = [at for at, shape in enumerate(shapes) if shape == usual]
        arrays: dict[str, Any] = {}
        if alike and self.physics.count:
            for key in ticks[alike[-1]]:
                arrays[f"tick/{key}"] = np.array([ticks[at].get(key, np.nan) for at in alike])
            arrays.update({f"step/{key}": rows for key, rows in self.physics.steps.items()})
            arrays.update({f"model/{k}": v for k, v in self.physics.description().items()})
        keys = list(arrays)
        summary = {"ending": ending, "steps": self.physics.count, "pulses": self._pulses}
        summary.update(keys=keys, numbers=alike, shapes=self.networks.shapes)
        partial = self._folder / f"{os.getpid()}.npz"
        np.savez(partial, *(arrays[key] for key in keys), summary=json.dumps(summary))
        partial.replace(self._folder / "recording.npz")
