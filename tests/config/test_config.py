import re
from contextlib import suppress
from dataclasses import is_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.cli import main
from agent.config.reader import load
from agent.config.settings import Config
from agent.config.writer import dump
from agent.durations import format_duration, parse_duration
from agent.errors import ConfigError
from agent.shipped import shipped

EXAMPLE = shipped("configs/hostsigma.yaml")
HASH = "$2y$04$" + "a" * 21 + "e" + "b" * 31
TLS = "web:\n  tls_server_config:\n    cert_file: a\n"
BOMB = "a: &a [x, x]\n" + "".join(
    f"{new}: &{new} [{f'*{old}, ' * 9}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "c.yaml", Config)

    return read


@pytest.fixture
def check(tmp_path, capsys):
    def check(text, *flags):
        (tmp_path / "c.yaml").write_text(text)
        return main(["check-config", str(tmp_path / "c.yaml"), *flags]), *capsys.readouterr()

    return check


def keys_of(section):
    for name, value in vars(section).items():
        yield from [name, *(keys_of(value) if is_dataclass(value) else ())]


def test_the_example_is_the_defaults_and_names_every_key():
    assert dump(load(EXAMPLE, Config), unless_as_in=Config()) == "{}\n"
    assert set(keys_of(Config())) - set(re.findall(r"(\w+):", EXAMPLE.read_text())) == set()


def test_the_examples_suggestions_work_when_uncommented_and_survive_a_dump(read):
    text = re.sub(r"(?m)^  # ( *(\w+|\"\S+\"):( |$))", r"  \1", EXAMPLE.read_text())
    assert read(text.replace("HASH", HASH)).web.basic_auth_users == {"prometheus": HASH}
    config = read(re.sub(r".*(HASH|basic_auth_users).*", "", text))
    assert config.features["disk_*"].mode == "export"
    assert config.derived
    assert read(dump(config)) == config


@pytest.mark.parametrize("text", ["", "# Nothing.\n", "---\n", "{}", "rules:\n", "\ufeffweb: {}\r\n"])
def test_an_empty_config_is_the_defaults(read, text):
    assert read(text) == Config()


def test_values_are_read_by_their_keys_type_and_not_by_yamls_guess(read, tmp_path):
    config = read(
        "rules: {gaussian: {epsilon: 1e-5, Enabled: No}}\nlearning: {min_samples: 010, warmup: 2 Hours}\n"
        "features: {no: {mode: off}}\nweb: {listen: ':80', bearer_token_file: token}\n"
        "sampling: {network: {include: eth0}}"
    )
    assert (config.rules.gaussian.epsilon, config.rules.gaussian.enabled) == (1e-5, False)
    assert (config.learning.min_samples, config.learning.warmup) == (10, 7200)
    assert (config.features["no"].mode, config.sampling.network.include) == ("off", ("eth0",))
    assert config.web.bearer_token_file == tmp_path / "token"


def test_a_merge_key_shares_settings_and_yields_to_those_beside_it(read):
    features = read("features:\n  a: &up {direction: up, offset: 1}\n  b: {offset: 2, <<: *up}").features
    assert (features["b"].direction, features["b"].offset) == ("up", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "rules:\n  three_sigm: {}",
            ":2: rules.three_sigm: unknown key; the nearest valid one is three_sigma",
        ),
        ("listen: a:1", ":1: listen: unknown key here; it belongs under web"),
        ("verdict:\n  hold: 1m\n  hold: 2m", ":3: verdict.hold: repeats the key on line 2"),
        ("verdict:\n  hold: 5", ":2: verdict.hold: '5' is not a duration with its unit"),
        ("verdict:\n  hold:", ":2: verdict.hold: needs a single value"),
        ("learning:\n  half_life:", ":2: learning.half_life: needs a single value"),
        ("web:\n  tls_server_config:", "needs the key cert_file"),
        ("timezone: UTC\nweb:\xa0\n  listen: a:1", "no-break spaces"),
        ("verdict: {sensitivity: .nan}", "not a number"),
        ("verdict: {sensitivity: inf}", "not a finite number"),
        ("verdict:\n  sensitivity: 1,5", "the decimal mark is a point"),
        ("verdict: {sensitivity: 0}", "too small: it must be at least 0.001"),
        ("learning: {min_samples: 2.5}", "not a whole number"),
        ("features: {a: {mode: mute}}", "not one of judge, export, off"),
        ("features:\n  *_ratio: {}", ":2: not valid YAML: .*in quotes"),
        ("web:\n\tlisten: a:1", ":2: not valid YAML: .*not tabs"),
        ("web: {}\n---\nweb: {}", ":2: not valid YAML: expected a single document"),
        ('timezone: "\\UFFFFFFFF"', "not valid YAML"),
        ("- web", ":1: needs `key: value` lines"),
        ("timezone: Mars/Olympus", ":1: timezone: not a time zone"),
        ("derived:\n  x: __import__('os')", ":2: derived.x: "),
        ("web:\n  listen: 19973", ":2: web.listen: not HOST:PORT"),
        ('web: {bearer_token_file: "a\\0"}', "not a path"),
        ("web:\n  tls_server_config: {}", "needs the key cert_file"),
        ("web:\n  cert_file: a", ":2: web.cert_file: .*under web.tls_server_config"),
        (TLS, "needs the key key_file"),
        (TLS + "    key_file: b\n    client_ca_file: c", ":5: .*client_ca_file: admits anyone without"),
        (TLS + "    key_file: b\n    client_auth_type: RequireAndVerifyClientCert", "needs client_ca_file"),
        (b"timezone: \xff", "not UTF-8 text"),
        pytest.param("a: " + "[" * 100_000, "nested more than 16 deep", id="deep"),
        pytest.param("#" * 300_000, "256 KiB at most", id="large"),
        pytest.param(BOMB, "unknown key", id="aliases"),
        ("features: &a {<<: *a}", "too many values|nested"),
    ],
)
def test_an_error_names_the_place_and_the_cause(read, text, message):
    with pytest.raises(ConfigError, match=rf"c\.yaml.*({message})"):
        read(text)


@pytest.mark.parametrize(
    "users",
    [
        f"{{ops: {HASH}}}",
        "{ops: hunter2}",
        "ops:hunter2",
        "{ops:hunter2}",
        "{ops: *hunter2}",
        "{ops: [hunter2",
    ],
)
def test_check_config_never_shows_a_secret(check, users):
    code, out, err = check(f"web:\n  basic_auth_users: {users}")
    assert code == (0 if HASH in users else 78)
    assert not re.search("hunter2|aaaa", out + err)


def test_check_config_shows_each_features_settings_and_warns_of_what_does_nothing(check):
    text = "features: {'cpu_*': {mode: export}, memory_use_ratio: {}}\nderived: {x: 2 * cpu_bussy_ratio}"
    code, out, err = check(text)
    assert code == 0
    assert re.search(r"# cpu_steal_ratio +export +up ", out)
    assert "features.memory_use_ratio matches no feature here; the nearest is memory_used_ratio" in err
    assert (
        "derived.x is left out: there is no feature cpu_bussy_ratio here; the nearest is cpu_busy_ratio"
        in err
    )
    assert check(text, "--strict", "--quiet")[:2] == (78, "")
    assert check(out) == (0, out, err)


def test_check_config_knows_the_mounts(check):
    assert check('features: {"*:filesystem_used_ratio": {mode: export}}', "--strict", "--quiet")[0] == 0


def test_check_config_reads_the_files_that_run_would(check):
    code, _, err = check("web: {bearer_token_file: absent}")
    assert (code, "absent: No such file" in err) == (78, True)
    code, _, err = check("web: {bearer_token_file: $CREDENTIALS_DIRECTORY/token}")
    assert (code, "were not checked" in err) == (0, True)


@settings(derandomize=True)
@given(st.integers(0, 10**12), st.text("0123456789.dhmsw ", max_size=12))
def test_durations_survive_a_round_trip_and_noise_is_only_refused(milliseconds, noise):
    assert parse_duration(format_duration(milliseconds / 1000)) == pytest.approx(milliseconds / 1000)
    with suppress(ValueError):
        assert parse_duration(noise) >= 0
