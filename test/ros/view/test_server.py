import contextlib
import http.client

import psutil
import pytest
from support import needs

needs.module("viser")

import viser  # noqa: E402
from websockets.exceptions import InvalidStatus  # noqa: E402
from websockets.sync.client import connect  # noqa: E402

from simreal_deploy.ros.view.server import LocalServer  # noqa: E402


@pytest.fixture(scope="module")
def server():
    server = LocalServer(0, "robot")
    yield server
    server.stop()


def get(server, path="/", **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.get_port())) as link:
        link.request("GET", path, headers=headers)
        return link.getresponse()


def test_it_listens_on_the_loopback_alone(server):
    listening = [
        each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
    ]
    assert [each.ip for each in listening if each.port == server.get_port()] == ["127.0.0.1"]


@pytest.mark.parametrize("origin", ["http://elsewhere.invalid", "http://127.0.0.1:1", "null"])
def test_only_its_own_page_gets_a_websocket(server, origin):
    own = f"127.0.0.1:{server.get_port()}"
    protocols = [f"viser-v{viser.__version__}"]
    with connect(f"ws://{own}", origin=f"http://{own}", subprotocols=protocols, proxy=None) as link:
        assert link.recv()
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{own}", origin=origin, subprotocols=protocols, proxy=None)


def test_the_page_cannot_be_renamed_framed_or_pointed_elsewhere(server):
    assert get(server, Host="localhost:9000").status == 200  # through a tunnel
    assert get(server, Host="localhost.elsewhere.invalid").status == 403
    assert get(server, "/?websocket=ws://elsewhere.invalid").status == 403
    assert "frame-ancestors 'none'" in get(server).headers["Content-Security-Policy"]


def test_a_busy_port_gives_way_to_a_later_one(server):
    second = LocalServer(server.get_port(), "robot")
    try:
        assert second.get_port() > server.get_port()
        assert get(second).status == 200
    finally:
        second.stop()
