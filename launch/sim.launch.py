"""A policy on the simulated robot."""

from launch import LaunchDescription

from simreal_deploy.ros.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe(driver="mujoco")
