"""Chromium, and a service with tokens and one without.

Each lasts for one module: Playwright keeps an event loop running, which would break other tests.
"""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service import running_service
from tests.web.browsing import QUIET, TOKENS, watched_page

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


def _service(folder, env):
    with running_service(folder, env=env) as service:
        yield service
        assert "Traceback" not in service.log()


@pytest.fixture(scope="module")
def service(browser, tmp_path_factory):
    yield from _service(tmp_path_factory.mktemp("open"), {})


@pytest.fixture(scope="module")
def guarded(browser, tmp_path_factory):
    yield from _service(tmp_path_factory.mktemp("guarded"), TOKENS)
