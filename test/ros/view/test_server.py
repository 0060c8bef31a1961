import contextlib
import http.client
import json
import time

import psutil
import pytest
from support import browser, needs

from simreal_deploy.common.errors import InputError
from simreal_deploy.ros.view import TOKEN_VARIABLE, access_token, readouts

needs.module("viser")

import viser  # noqa: E402
from websockets.exceptions import InvalidStatus  # noqa: E402
from websockets.sync.client import connect  # noqa: E402

from simreal_deploy.ros.view.channel import Order, Status  # noqa: E402
from simreal_deploy.ros.view.server import LocalServer  # noqa: E402

TOKEN = "0123456789abcdef"
PAGE = f"/{TOKEN}/"


@pytest.fixture(scope="module")
def server():
    server = LocalServer(0, "robot", TOKEN)
    yield server
    server.stop()


def get(server, path=PAGE, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.get_port())) as link:
        link.request("GET", path, headers=headers)
        return link.getresponse()


def socket_to(server, path, origin=None):
    own = f"127.0.0.1:{server.get_port()}"
    protocols = [f"viser-v{viser.__version__}"]
    origin = origin or f"http://{own}"
    return connect(f"ws://{own}{path}", origin=origin, subprotocols=protocols, proxy=None)


def next_order(server):
    deadline = time.monotonic() + 20
    while not (found := next(server.channel.orders(), None)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found[1]


def test_it_listens_on_the_loopback_alone(server):
    listening = [
        each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"
    ]
    assert [each.ip for each in listening if each.port == server.get_port()] == ["127.0.0.1"]


@pytest.mark.parametrize("origin", ["http://elsewhere.invalid", "http://127.0.0.1:1", "null"])
def test_only_its_own_page_gets_a_websocket(server, origin):
    with socket_to(server, f"/{TOKEN}") as link:
        assert link.recv()
    for path in (f"/{TOKEN}", f"{PAGE}controls"):
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(server, path, origin)


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/index.html",
        "/controls",
        f"/{TOKEN[:-1]}/",
        f"/{TOKEN}0/controls",
        f"/x{PAGE}",
        "/%ff",
    ],
)
def test_without_the_token_there_is_no_page_and_no_websocket(server, path):
    response = get(server, path)
    assert response.status == 403
    assert TOKEN not in str(response.headers)
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(server, path)


def test_each_run_has_a_new_token_unless_the_user_gives_one(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert access_token() != access_token()
    assert len(access_token()) == 32
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert access_token() == TOKEN
    for unfit in ("secret", f"{TOKEN}/.."):
        monkeypatch.setenv(TOKEN_VARIABLE, unfit)
        with pytest.raises(InputError, match=f"{TOKEN_VARIABLE}: must be 16 to 128"):
            access_token()


def test_a_malformed_order_is_ignored_and_the_stop_after_it_counts(server):
    with socket_to(server, f"{PAGE}controls") as link:
        for order in ("{", '{"action": "start"}', '{"action": "steer", "axis": 3}'):
            link.send(order)
        link.send(json.dumps({"action": "stop"}))
        assert next_order(server).action == "stop"


@pytest.mark.slow
def test_a_typed_velocity_is_sent_once_by_enter_and_with_its_sign(server):
    """In the page itself, less viser's script, whose drawing takes long without a GPU."""
    status = Status("run · <b>", "run", (True, ""), [0.5, 0.0, 0.0], [(-1.0, 1.0)] * 3, True)
    with browser.chromium(390, 760) as context:
        page = context.new_page()
        page.add_init_script("delete globalThis.WebAssembly")  # which unpacks that script
        page.goto(server.address)
        page.evaluate("html => root.innerHTML = html", readouts.command())
        box = page.get_by_role("spinbutton", name="Forward")

        def report():
            server.channel.publish(status)
            return box.input_value()

        deadline = time.monotonic() + 20
        while report() != "0.5":
            assert time.monotonic() < deadline
        assert page.locator("#sr-mode").text_content() == "run · <b>"
        for text, last in (("0.7", "Escape"), ("5", "Enter"), ("-0.3", "Enter")):
            report()
            box.click()
            for key in text:
                page.keyboard.type(key)
                report()
            page.keyboard.press(last)
            box.blur()
        page.get_by_role("button", name="Zero").click()
        assert next_order(server) == Order(action="steer", axis=0, value=-0.3)
        assert next_order(server).action == "zero"


def test_the_page_cannot_be_renamed_framed_or_pointed_elsewhere(server):
    assert get(server, Host="localhost:9000").status == 200  # through a tunnel
    assert get(server, Host="localhost.elsewhere.invalid").status == 403
    pointed = get(server, f"{PAGE}?websocket=ws://elsewhere.invalid")
    assert (pointed.status, pointed.headers["Location"]) == (303, PAGE)
    assert "frame-ancestors 'none'" in get(server).headers["Content-Security-Policy"]


def test_a_busy_port_gives_way_to_a_later_one(server):
    second = LocalServer(server.get_port(), "robot", TOKEN)
    try:
        assert second.get_port() > server.get_port()
        assert get(second).status == 200
    finally:
        second.stop()
