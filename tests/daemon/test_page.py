"""The status page in Chromium."""

import numpy as np
import pytest

from tests.daemon.stage import MEMORY, MOUNT, WARM
from tests.programs import chromium, wait_until

# The least contrast of any text in <main>, by WCAG's formula. A canvas blends the backgrounds behind it.
LEAST_CONTRAST = """
const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
function luminance(colours) {
  for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
const behind = (node) => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
return Math.min(...[...document.querySelectorAll("main :is(p, b, span, li, h3, td)")].map((node) => {
  const ratio = luminance(behind(node)) / luminance([getComputedStyle(node).color]);
  return Math.max(ratio, 1 / ratio);
}));
"""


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


def test_a_leak_is_told_first_at_each_tier_and_in_maintenance(stage, browser):
    shares, colours = iter(np.arange(0.4, 1, 0.005)), set()

    def text(selector):
        return browser.execute_script("return document.querySelector(arguments[0])?.textContent", selector)

    def look(word):
        browser.get(agent.url)
        assert wait_until(lambda: text("#verdict .word")) == word
        for scheme in ("dark", "light"):
            media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
            assert browser.execute_script(LEAST_CONTRAST) >= 4.5, (word, scheme)
        colours.add(browser.execute_script("return getComputedStyle(document.querySelector('.word')).color"))
        assert browser.get_log("browser") == []

    def leak_until(tier):
        while agent.status()["status"] != tier:
            stage.use_memory(next(shares))
            stage.advance(15)
        look(tier.title())

    stage.use_memory(0.4)
    with stage.agent(features={MEMORY: {"subject": "<img src=x> (RAM)"}}) as agent:
        stage.advance(WARM)
        look("Normal")
        stage.use_memory(0.4, swap=0.9)
        stage.advance(90)
        look("Anomaly")
        stage.use_memory(0.4)
        stage.advance(600)
        for tier in ("warning", "critical"):
            leak_until(tier)
            sentence = agent.status()["incidents"][0]["harms"][0]["text"]
            assert sentence.startswith("<img src=x> (RAM) runs out in about")
            assert text("#verdict li") == text(f"#incidents .{tier} li") == sentence
            assert text(f"#features .{tier}:first-child:has(.limit):has(.episode) .pill") == "exhaustion"
        assert len(colours) == 4

        assert agent.command("maintenance", "2h").returncode == 0
        stage.advance(30)
        look("Critical")
        assert "Maintenance lasts until" in text("#verdict")
        stage.use_memory(0.4)
        stage.advance(400)
        look("Maintenance")
        assert text("#incidents .critical li").startswith("<img src=x> (RAM) was")
