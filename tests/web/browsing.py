"""Using the page as a person would."""

from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import pypdfium2
from playwright.sync_api import expect

from tests.machine import Machine

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
TOKENS = {
    "TAILCHAIN_TOKEN": "operator-0123456789abcdef",
    "TAILCHAIN_READ_TOKEN": "reader-0123456789abcdef",
}
MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;"

# The policy also refuses the style sheet of plotly's maps, which no chart uses.
_WATCH_POLICY = """
addEventListener("securitypolicyviolation", (event) => {
  if (!event.target.textContent?.startsWith(".maplibregl")) {
    reportError(new Error(`the policy refused ${event.effectiveDirective} ${event.blockedURI}`));
  }
});
"""


@contextmanager
def watched_page(browser, zone="Asia/Kolkata"):
    """Fails on a script error, an alert box, a breach of the policy or a request elsewhere."""
    problems = []

    def check(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            problems.append(request.url)

    with browser.new_context(timezone_id=zone) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.add_init_script(_WATCH_POLICY)
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", check)
        yield page
    assert not problems, problems


def commissioned(service, name):
    return Machine(service, quote(name, safe="")).commission()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def act(page, name, /, **fields):
    """Press a button, fill in its dialog, and send that."""
    press(page, name)
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label).fill(text)
    dialog.locator("button.primary").click()
    expect(dialog).to_have_count(0)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def section(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def drawn(page, title):
    """The chart with this caption, once plotly has drawn a line in it."""
    figure = page.locator("figure", has=page.get_by_text(title, exact=True)).first
    figure.scroll_into_view_if_needed()
    expect(figure.locator("path.js-line").first).to_be_attached()
    return figure.locator(".plot")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def printed(page):
    """The text of the page as a PDF, charts included."""
    with pypdfium2.PdfDocument(page.pdf(format="A4")) as document:
        return "\n".join(each.get_textpage().get_text_bounded() for each in document).replace(
            "\r", ""
        )
