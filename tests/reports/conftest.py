import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.fail("The browser tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path_factory):
    """Opens a folder's report, away from that folder, and checks what must hold for any report.

    The test also fails if a page logs an error, opens a dialog or asks for anything at any time.
    """
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    troubles = []

    def open_page(folder):
        url = shutil.copyfile(folder / "report.html", tmp_path_factory.mktemp("alone") / "report.html").as_uri()
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == url or troubles.append(request.url))
        page.goto(url)
        assert page.get_by_text("For research use only").is_visible()
        assert page.evaluate("[...document.querySelectorAll('main img')].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield open_page
    context.close()
    assert troubles == []
