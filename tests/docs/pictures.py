"""Retakes the tutorial's pictures: `make pictures`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.deploy.programs import ROOT, program
from tests.docs.tutorial import Reader
from tests.web.browsing import QUIET, drawn, section, watched_page

_WIDTH = 1000
_MARGIN = 10


def take(page, name, first, last):
    """From the top of one element to the bottom of another."""
    top, end = first.bounding_box()["y"] - _MARGIN, last.bounding_box()
    clip = {"x": 0, "y": top, "width": _WIDTH, "height": end["y"] + end["height"] + _MARGIN - top}
    page.screenshot(clip=clip, path=ROOT / "docs" / "images" / f"{name}.png")


def main():
    with ExitStack() as stack:
        reader = Reader(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        reader.follow(until="tailchain acknowledge")
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = stack.enter_context(watched_page(browser, "UTC"))
        page.set_viewport_size({"width": _WIDTH, "height": 2500})

        page.goto((reader.folder / "pump.html").as_uri())
        charts = [drawn(page, title) for title in ("p-value", "vibration_mms", "bearing_c")]
        take(page, "report", section(page, "Over time"), charts[-1])

        page.goto(f"{reader.service.url}/#/assets/pump-1/episodes/1")
        drawn(page, "vibration_mms")
        take(
            page,
            "episode",
            page.get_by_role("link", name="pump-1"),
            section(page, "Responsible sensors"),
        )


if __name__ == "__main__":
    main()
