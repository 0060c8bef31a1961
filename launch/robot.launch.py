"""A policy on a real robot, whose driver is named by `driver:=`."""

from launch import LaunchDescription

from simreal_deploy.ros.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe(driver=None)
