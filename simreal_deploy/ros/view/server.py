"""A viser server that only its own page, on this host and with the token, can talk to."""

import contextlib
import io
import re
import secrets
import socket
from http import HTTPStatus
from importlib import resources
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from simreal_deploy.common.errors import SimrealError
from simreal_deploy.ros.view.channel import Channel

HOST = "127.0.0.1"
CHANNEL = "controls"  # its path, after the token
SPARE_PORTS = 20  # tried after a busy one
# Any port, as a tunnel may have another. Any other name could be a stranger's, pointed at us.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
# The page loads nothing from elsewhere, and no other can frame it to steal a click.
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _CONTENT_POLICY,
    "Referrer-Policy": "same-origin",  # the address is the secret
    "Cache-Control": "no-store",
}
# s. A page behind a tunnel that has stalled counts as closed after their sum.
_KEEPALIVE: dict[str, Any] = {"ping_interval": 1.0, "ping_timeout": 4.0, "close_timeout": 1.0}


class LocalServer(viser.ViserServer):
    """viser takes a websocket from any site, and has no setting against that. So its call to the
    websockets library is wrapped, and it never gets our socket in any other way."""

    def __init__(self, port: int, label: str, token: str) -> None:
        """The token is the path's first part: viser's page takes its websocket's from there."""
        listener = _bind(port)
        self.address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        self.channel = channel = Channel()
        serve = websockets.asyncio.server.serve
        wrapped = []

        def guarded(handler: Any, *_: object, process_request: Any, **options: Any) -> Any:
            def screen(connection: Any, request: Any) -> Any:
                if refusal := _refusal(request, token):
                    return connection.respond(HTTPStatus.FORBIDDEN, refusal)
                if request.headers.get_all("Upgrade"):
                    return None
                if request.path != f"/{token}/":
                    return _redirect(connection, f"/{token}/")
                return _with_controls(process_request(connection, Request("/", Headers())))

            async def route(connection: Any) -> None:
                ours = connection.request.path == f"/{token}/{CHANNEL}"
                await (channel.serve if ours else handler)(connection)

            wrapped.append(True)
            return serve(route, sock=listener, process_request=screen, **options | _KEEPALIVE)

        with mock.patch.object(websockets.asyncio.server, "serve", guarded), _quiet():
            super().__init__(HOST, 0, label, verbose=False)
        if not wrapped:
            self.stop()
            raise SimrealError(
                f"viser {viser.__version__} cannot be closed to other websites; install viser 1.1"
            )

    def request_share_url(self, verbose: bool = True) -> None:
        """Never: it would put the robot's controls on the internet."""

    def stop(self) -> None:
        with _quiet():
            super().stop()


def _quiet() -> contextlib.AbstractContextManager[object]:
    return contextlib.redirect_stdout(io.StringIO())


def _bind(first: int) -> socket.socket:
    for port in range(first, min(first + SPARE_PORTS, 65535) + 1):
        with contextlib.suppress(OSError):
            return socket.create_server((HOST, port))
    raise SimrealError(f"port {first} and those after it are not free; give another --view-port")


def _refusal(request: Any, token: str) -> str:
    hosts = request.headers.get_all("Host")
    origins = request.headers.get_all("Origin")
    if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
        return f"Open this page as {HOST} or localhost."
    if origins not in ([], [f"http://{hosts[0]}"]):
        return "Only the robot's own page may connect."
    given = re.split(r"[/?]", request.path.removeprefix("/"))[0]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return "Open the whole address that view_node printed. Its token is new at each run."
    return ""


def _redirect(connection: Any, path: str) -> Any:
    """It drops any query, by which a link could have the page show another server's HTML."""
    response = connection.respond(HTTPStatus.SEE_OTHER, "")
    response.headers["Location"] = path
    return response


def _with_controls(page: Response) -> Response:
    controls = resources.files("simreal_deploy.ros.view").joinpath("controls.html").read_bytes()
    head, end, tail = bytes(page.body).rpartition(b"</body>")
    body = head + controls + end + tail
    headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(body))}
    return Response(HTTPStatus.OK, "OK", Headers(headers | _HEADERS), body)
