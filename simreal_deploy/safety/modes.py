"""The guard's modes, and the faults that end them."""

from enum import Enum
from functools import cached_property
from typing import NamedTuple

from simreal_deploy.common.errors import SimrealError


class Mode(Enum):
    PASSIVE = "passive"
    """The safe state, or the last fade into it."""
    STAND = "stand"
    """On the way to the policy's pose, or holding it."""
    RUN = "run"
    STOPPING = "stopping"
    """A legged robot slows down, and then lies down or balances until it is hoisted."""
    FAULT = "fault"
    """The safe state or the way down to it, until `reset`."""

    @cached_property
    def active(self) -> bool:
        return self is not Mode.PASSIVE and self is not Mode.FAULT


class Cause(Enum):
    ESTOP = "estop"
    BAD_COMMAND = "bad_command"
    POLICY_SILENT = "policy_silent"
    POLICY_WAITING = "policy_waiting"
    NODE_SILENT = "node_silent"
    BAD_STATE = "bad_state"
    STALE_STATE = "stale_state"
    FROZEN_STATE = "frozen_state"
    MOTOR_FAULT = "motor_fault"
    OVERHEAT = "overheat"
    FALL = "fall"
    DRIVER = "driver"
    THRASHING = "thrashing"
    OVERSPEED = "overspeed"
    BLOCKED = "blocked"
    LIFTED = "lifted"
    COLLAPSE = "collapse"
    BATTERY = "battery"
    CAMERA = "camera"


class Fault(NamedTuple):
    cause: Cause
    detail: str

    def __str__(self) -> str:
        return f"{self.cause.value}: {self.detail}"


class Refusal(SimrealError):
    """A change of mode is not allowed now. The message says why."""
