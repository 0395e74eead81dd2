"""Drives the dashboard in Chromium. Usage: browser.py SCENARIO URL"""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright

PAGES = ["", "roles", "nodes", "held", "expiry", "history"]
# Without these, Chromium calls home as it starts. The last gives the dashboard a name that is not its own.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP foreign.localhost 127.0.0.1",
]


def open_page(browser, url, **options):
    """A page, and a list that gathers its dialogs, console messages and requests for anything else."""
    page, surprises = browser.new_page(**options), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: surprises.append(message.text))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(url) or surprises.append(request.url))
    return page, surprises


def assert_fits(page, url, paths):
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        for path in paths:
            assert page.goto(url + path).status == 200, path
            assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{path!r} overflows {width} px"


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    raise AssertionError(f"the keyboard does not reach {target}")


def tour(browser, url):
    page, surprises = open_page(browser, url, java_script_enabled=False)
    names = page.get_by_role("rowheader")
    page.goto(url)
    expect(page.get_by_role("img", name="Moved: 258")).to_be_visible()

    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("web01")
    page.keyboard.press("Enter")
    expect(names).to_have_count(10)

    page.get_by_label("Rollback").select_option("unsafe")
    page.get_by_role("button", name="Apply").click()
    expect(names).to_have_text(["web012.ams.example.com"])

    tab_to(page, names.get_by_role("link"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("web012.ams.example.com")
    expect(page.locator("section", has_text="Legacy identity")).to_contain_text("revoked")
    expect(page.locator("section", has_text="Current identity")).to_contain_text("signed")
    expect(page.get_by_role("region", name="History")).to_contain_text("legacy-revoked")
    assert not surprises, surprises

    page, surprises = open_page(browser, url)
    assert_fits(page, url, [*PAGES, "node?name=web012.ams.example.com"])
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2, backgrounds
    assert not surprises and not page.context.cookies(), surprises

    for refused in (url.rsplit("/", 2)[0] + "/nodes", url.replace("127.0.0.1", "foreign.localhost")):
        assert page.goto(refused).status == 403, refused


def inert(browser, url):
    page, surprises = open_page(browser, url)
    assert_fits(page, url, [*PAGES, "node?name=signed0", "node?name=held0", "node?name=signed5", "node?name=held5"])
    page.goto(url + "roles")
    page.get_by_role("link", name='"><script>alert(1)</script>').click()
    expect(page.get_by_role("rowheader")).to_have_text(["held0", "signed0"])
    expect(page.get_by_label("Role")).to_have_value('"><script>alert(1)</script>')
    assert page.locator("script").count() == 0
    assert not surprises, surprises


with sync_playwright() as playwright:
    expect.set_options(timeout=120_000)
    program = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    {"tour": tour, "inert": inert}[sys.argv[1]](playwright.chromium.launch(executable_path=program, args=FLAGS), sys.argv[2])
