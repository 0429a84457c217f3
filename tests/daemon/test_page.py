"""The status page in Chromium."""

import re

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.daemon.stage import MEMORY, MOUNT, WARM
from tests.pages.looking import assert_fit_for_use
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
        assert f"{MEMORY} peaked at 90% usually" in text("#verdict")
        assert text("#features .feature:first-child h3") == MEMORY
        assert value("document.querySelector('#features .band').getBBox().height") > 0
        assert text("#incidents .process b").startswith("<img src=x>")
        assert f"{MOUNT}:filesystem_used_ratio" in text("main")
        assert value("document.querySelectorAll('main img').length") == 0
        loaded = value("performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert all(url.startswith(f"{agent.url}/") for url in loaded)

        assert_fit_for_use(browser)
        assert "down" not in text("#rules")

        stage.use_memory(0.6)
        stage.advance(10)
        wait_until(lambda: "now 60%" in text("#verdict"), "the present value beside the peak")
        assert "peaked at 90%" in text("#verdict")

        value("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
        stage.use_memory(0.25)
        stage.advance(600)
        come_into_view()
        wait_until(lambda: browser.title.startswith("Normal"), "the title of a tab that is out of view")
        assert text("#verdict .word") == "Anomaly"

    come_into_view()
    wait_until(lambda: browser.title.startswith("No answer"))
    assert "does not answer" in text("#unreachable")
    assert_fit_for_use(browser, errors="ERR_CONNECTION_REFUSED")


def test_a_chart_gives_its_values_by_keyboard_and_touch_and_keeps_them_through_a_refresh(stage, browser):
    def readout():
        return browser.execute_script("return document.querySelector('.read .readout')?.textContent")

    with stage.agent(timezone="Asia/Tokyo") as agent:
        stage.advance(WARM)
        browser.get(agent.url)
        chart = browser.find_element("css selector", f"[data-key={MEMORY}] .chart")
        labels = [label.text for label in chart.find_elements("css selector", "text")]
        assert {"20%", "30%"} < set(labels)
        assert sum(bool(re.fullmatch(r"\d\d:\d\d", label)) for label in labels) >= 1
        chart.send_keys(Keys.END, Keys.LEFT, Keys.LEFT)
        assert re.fullmatch(r"25% at \d\d:\d\d:\d\d JST", chosen := readout())

        stage.use_memory(0.9)
        stage.advance(90)
        wait_until(lambda: browser.title.startswith("Anomaly"))
        assert browser.find_element("css selector", ".feature .chart") == chart  # It has moved to the front.
        assert (browser.switch_to.active_element, readout()) == (chart, chosen)

        chart.send_keys(Keys.HOME)
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
        box = browser.execute_script("return arguments[0].getBoundingClientRect()", chart)
        finger = {"x": box["right"] - 10, "y": box["top"] + 30}
        for kind, points in (("touchStart", [finger]), ("touchEnd", [])):
            browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        wait_until(lambda: readout().startswith("90% at"))


def test_a_leak_is_told_first_at_each_tier_and_in_maintenance(stage, browser):
    shares, colours = iter(np.arange(0.4, 1, 0.005)), set()

    def text(selector):
        return browser.execute_script("return document.querySelector(arguments[0])?.textContent", selector)

    def look(word):
        browser.get(agent.url)
        assert wait_until(lambda: text("#verdict .word")) == word
        assert_fit_for_use(browser, widths=[360])
        colours.add(browser.execute_script("return getComputedStyle(document.querySelector('.word')).color"))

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
            assert sentence.startswith(text("#verdict li b") + " (")
            assert text("#verdict li b") == text(f"#incidents .{tier} li b")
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
