"""What differs between the releases of rclpy."""

import contextlib
import importlib
import os
from typing import Any

import rclpy
import rclpy.subscription
from rclpy.executors import SingleThreadedExecutor

from simreal_deploy.ros.config import network


def make_executor(*, events: bool, context: Any = None) -> Any:
    """With `events`, rclpy's faster one, where the release has it."""
    if events and os.environ.get("SIMREAL_EXECUTOR") != "single":
        with contextlib.suppress(ImportError):
            return importlib.import_module("rclpy.experimental").EventsExecutor(context=context)
    return SingleThreadedExecutor(context=context)


def release() -> network.Release:
    """By what rclpy has, since ROS_DISTRO is unset with the wheels."""
    if hasattr(rclpy, "InitContextManager"):
        return network.Release.KILTED
    informed = hasattr(rclpy.subscription.Subscription, "CallbackType")
    return network.Release.JAZZY if informed else network.Release.HUMBLE
