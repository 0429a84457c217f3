"""The status page in Chromium."""

import pytest

from tests.daemon.stage import MEMORY, MOUNT
from tests.programs import chromium, wait_until


@pytest.fixture
def browser():
    with chromium() as driver:
        yield driver


def test_the_page_follows_an_incident_and_shows_names_as_text(stage, browser):
    def value(script):
        return browser.execute_script(f"return {script}")

    def text(selector):
        return value(f"document.querySelector({selector!r})?.textContent ?? ''")

    def come_into_view():
        value("document.dispatchEvent(new Event('visibilitychange'))")

    with stage.hog() as pid, stage.agent(sampling={"filesystems": {"separate": True}}) as agent:
        stage.advance(60)
        browser.get(agent.url)
        wait_until(lambda: "Verdicts start in" in text("#verdict"))

        stage.open_incident()
        wait_until(lambda: f"pid {pid}" in text("#verdict"), "the page to refresh itself")
        assert f"{MEMORY} 90% usually" in text("#verdict")
        assert text("#features .feature:first-child h3") == MEMORY
        assert value("document.querySelector('#features .band').getBBox().height") > 0
        assert text("#incidents .process b").startswith("<img src=x>")
        assert f"{MOUNT}:filesystem_used_ratio" in text("main")
        assert value("document.querySelectorAll('main img').length") == 0
        assert browser.get_log("browser") == []
        loaded = value("performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert {url.partition("/static")[0].partition("/api")[0] for url in loaded} == {agent.url}

        phone = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        assert value("document.documentElement.scrollWidth") == 340
        backgrounds = set()
        for scheme in ("light", "dark"):
            media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
            backgrounds.add(value("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2

    come_into_view()
    wait_until(lambda: "does not answer" in text("#unreachable"))

    value(
        "Object.defineProperty(document, 'hidden', {value: true}), window.fetch = () => window.asked = true"
    )
    come_into_view()
    assert value("window.asked") is None
