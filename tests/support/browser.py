"""Headless browsers for local files, with their background networking off.

Each is given its driver's path, so Selenium does not go looking for one to download.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

HEIGHT = 850
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    # Whatever these miss cannot find its server.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}


@dataclass
class Browser:
    """`errors` gives what pages have logged or thrown since it was last called.

    A window cannot be made as narrow as a phone, so `set_width` sets that of its page.
    """

    driver: Any
    set_width: Callable[[int], Any]
    errors: Callable[[], list]


def _found(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        f"needs {' or '.join(names)} on PATH"
    )


@contextmanager
def chromium(profile):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = _found("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*FLAGS, *as_root, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(_found("chromedriver"))) as driver:

        def set_width(width):
            size = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
            driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

        yield Browser(driver, set_width, lambda: driver.get_log("browser"))


@contextmanager
def firefox(profile):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = _found("firefox-esr", "firefox")
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(
        _found("geckodriver"),
        service_args=["--profile-root", str(profile)],
        env={**os.environ, "HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"},
    )
    with webdriver.Firefox(options, service) as driver:
        thrown = []
        driver.script.add_javascript_error_handler(thrown.append)

        def set_width(width):
            size = {"width": width, "height": HEIGHT}
            driver.browsing_context.set_viewport(driver.current_window_handle, viewport=size)

        yield Browser(driver, set_width, lambda: [thrown.pop() for _ in range(len(thrown))])
