"""What can be checked of the units, the installer and the wheel without booting a systemd."""

import subprocess
import sys
import zipfile

import pytest

from agent.cli import main
from agent.cli.example import examples
from tests.programs import need
from tests.service.checkout import CHECKOUT, pip

UNITS = sorted(CHECKOUT.glob("systemd/*.service"))
INSTALLER = CHECKOUT / "systemd/install.sh"


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_a_unit_is_valid_and_hardened(unit, tmp_path):
    analyze, copy = need("systemd-analyze"), tmp_path / unit.name
    copy.write_text(unit.read_text().replace("/opt/hostsigma/current/bin/hostsigma", "/bin/true"))
    succeed(analyze, "verify", "--recursive-errors=no", copy)
    succeed(analyze, "security", "--offline=true", "--threshold=20", copy)


def test_the_scripts_pass_shellcheck():
    succeed(need("shellcheck"), INSTALLER, CHECKOUT / ".ci/run")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--whels", "x"], "unknown option --whels"),
        (["--python"], "--python needs a value"),
        (["--purge"], "--purge needs --remove"),
        (["--listen=my host"], "--listen needs HOST:PORT"),
    ],
)
def test_the_installer_refuses_bad_options(arguments, cause):
    done = subprocess.run([INSTALLER, *arguments], capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_example_prints_from_a_checkout(capsys):
    assert main(["example", "textbook"]) == 0
    assert capsys.readouterr().out == (CHECKOUT / "configs/textbook.yaml").read_text()


def test_example_prints_from_a_wheel(tmp_path):
    pip("wheel", "--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", tmp_path, CHECKOUT)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        assert {name.split("/")[0].split("-")[0] for name in archive.namelist()} == {"agent", "hostsigma"}
        assert "agent/pages/static/style.css" in archive.namelist()
    for name, path in examples().items():
        # -S leaves out site-packages, and with it the checkout.
        printed = succeed(sys.executable, "-S", "-m", "agent", "example", name, cwd=tmp_path / "site")
        assert printed == path.read_text()
