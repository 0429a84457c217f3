"""The units' ExecReload, run without credentials, as many versions of systemd run it.

Checked against github.com/systemd/systemd/issues/35227, and the discussion of its pull request 27279.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.agents import HOSTSIGMA, running_agent
from tests.programs import free_port, wait_until

UNITS = Path(__file__).parents[2] / "systemd"


def reload(unit, config, folder, pid):
    script = " && ".join(re.findall(r"^ExecReload=(.*)$", (UNITS / unit).read_text(), re.MULTILINE))
    script = script.replace("/opt/hostsigma/current/bin/hostsigma", shlex.join(HOSTSIGMA))
    script = re.sub(r"/etc/hostsigma/\S+", str(config), script)
    places = {
        "STATE_DIRECTORY": folder,
        "RUNTIME_DIRECTORY": folder,
        "CREDENTIALS_DIRECTORY": folder / "none",
    }
    env = os.environ | {name: str(value) for name, value in (places | {"MAINPID": pid}).items()}
    return subprocess.run(["sh", "-c", script], env=env, capture_output=True, text=True)


def test_the_agent_reloads_with_credentials_that_only_it_can_read(tmp_path):
    (tmp_path / "token").write_text("a-token")
    text = "web: {bearer_token_file: $CREDENTIALS_DIRECTORY/token}\n"
    with running_agent(tmp_path, text, env={"CREDENTIALS_DIRECTORY": str(tmp_path)}) as agent:
        config = tmp_path / "config.yaml"
        arguments = "hostsigma.service", config, agent.state_dir, agent.process.pid
        assert reload(*arguments).returncode == 0
        assert "reloaded the config" in agent.log
        config.write_text(f"{text}sampling: {{interval: 2s}}\n")
        assert "sampling.interval: a change needs a restart" in reload(*arguments).stderr


def test_the_fleets_reload_fails_when_it_refuses(tmp_path):
    config, folder = tmp_path / "fleet.yaml", tmp_path / "run"
    text = f"fleet: {{interval: 1m, prometheus: {{url: 'http://127.0.0.1:{free_port()}'}}}}"
    config.write_text(text)
    command = [*HOSTSIGMA, "fleet", "--config", config, "--state-dir", folder, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until((folder / "control.sock").exists, "the socket")
            arguments = "hostsigma-fleet.service", config, folder, process.pid
            assert reload(*arguments).returncode == 0
            config.write_text(text.replace("1m", "2m"))
            assert reload(*arguments).returncode == 1
        finally:
            process.kill()
