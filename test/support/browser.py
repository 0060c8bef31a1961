"""Headless Chromium, kept to this host."""

import contextlib
import io

import numpy as np

from support import needs
from support.stack import WAIT_TIMEOUT

FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]


@contextlib.contextmanager
def chromium(width=1000, height=700):
    """A playwright context. Its `asked` has each address that a page wanted, blocked or not."""
    needs.module("playwright")
    from playwright.sync_api import sync_playwright

    path = needs.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        context = browser.new_context(viewport={"width": width, "height": height})
        context.set_default_timeout(1000 * WAIT_TIMEOUT)
        context.asked = asked = []
        context.on("request", lambda request: asked.append(request.url))
        context.on("page", lambda page: page.on("websocket", lambda each: asked.append(each.url)))
        context.on(
            "console", lambda line: "Security Policy" in line.text and asked.append(line.text)
        )
        try:
            yield context
        finally:
            browser.close()


def pixels(page, **options):
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(page.screenshot(**options))).convert("RGB"), dtype=int)
