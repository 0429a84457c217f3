"""Look at a page as people do: on a phone and a laptop, by day and by night."""

import os
import sys
from pathlib import Path

from tests.programs import do_without

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
RUN_AXE = """
const done = arguments[0], rules = {"target-size": {enabled: true}};
axe.run({rules, resultTypes: ["violations"], preload: false}).then(({violations}) =>
  done(violations.map(({id, nodes: [first]}) => [id, first.html, first.failureSummary])));
"""
SMALLEST_TEXT = """
const heights = [...document.querySelectorAll("svg text")].map((text) => text.getBoundingClientRect().height);
return Math.min(99, ...heights);
"""


def assert_fit_for_use(browser, widths=(360, 1280), errors=None):
    """With $SCREENSHOTS, each look is also saved in that folder."""
    assert not browser.find_elements("css selector", "main img")
    complaints = [
        entry for entry in browser.get_log("browser") if not (errors and errors in entry["message"])
    ]
    assert not complaints, complaints
    if not AXE.exists():
        do_without("axe-core, which `make test` gets with npm,")
    browser.execute_script(AXE.read_text())
    backgrounds = set()
    for width in widths:
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        for scheme in ("dark", "light"):
            media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
            backgrounds.add(browser.execute_script("return getComputedStyle(document.body).backgroundColor"))
            if folder := os.environ.get("SCREENSHOTS"):
                name = "".join(filter(str.isalnum, browser.title))[:30]
                browser.save_screenshot(f"{folder}/{name}-{width}-{scheme}.png")
            assert not (violations := browser.execute_async_script(RUN_AXE)), (width, scheme, violations)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert browser.execute_script(SMALLEST_TEXT) >= 11
    assert len(backgrounds) == 2
