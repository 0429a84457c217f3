import subprocess
import sys

from tests.alerting.dashboard import DASHBOARD


def test_the_dashboard_is_what_grafanas_sdk_builds():
    built = subprocess.check_output([sys.executable, DASHBOARD.with_name("build.py")], text=True)
    assert built == DASHBOARD.read_text()
