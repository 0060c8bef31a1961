"""The live page: its server, its scene, its panel and what it may ask of the robot."""

import importlib.util

from simreal_deploy.common.errors import InputError


def require_viser() -> None:
    if importlib.util.find_spec("viser") is None:
        raise InputError("needs viser; install this package's `view` extra", field="view")
