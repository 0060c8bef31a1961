"""The live page: its server, its scene, its panel and what it may ask of the robot."""

import importlib.util
import os
import re
import secrets

from simreal_deploy.common.errors import InputError

TOKEN_VARIABLE = "SIMREAL_VIEW_TOKEN"
TOKEN_BYTES = 16
_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,128}")


def require_viser() -> None:
    if importlib.util.find_spec("viser") is None:
        raise InputError("needs viser; install this package's `view` extra", field="view")


def access_token() -> str:
    """The user's own, or else a new one. It is no parameter, since any node can read those."""
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(TOKEN_BYTES)
    if not _TOKEN.fullmatch(token):
        raise InputError(
            "must be 16 to 128 letters, digits, - or _; make one with `openssl rand -hex 16`, "
            "or unset it for a new token at each run",
            field=TOKEN_VARIABLE,
        )
    return token
