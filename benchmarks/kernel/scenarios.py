"""What happens to the host, as shell commands that run in the virtual machine, and the tiers that fit."""

from dataclasses import dataclass

TIERS = ("none", "anomaly", "warning", "critical")
HARMLESS, PAGE = ("none", "anomaly"), ("critical",)


@dataclass(frozen=True)
class Scenario:
    """`harmless` ends with its command; `exhaustion` too, by the crash; `sustained` is undone on time."""

    group: str
    tiers: tuple[str, ...]
    command: str  # $LENGTH is the planned number of seconds.
    undo: str = ""


def _service(name: str, command: str) -> str:
    """In a unit of its own, where the OOM killer may end it."""
    return f"systemd-run --quiet --wait --collect --unit {name} -p RuntimeMaxSec=$((2 * LENGTH)) {command}"


def _database_on(target: str) -> str:
    return f"dmsetup load database --table '0 524288 {target}'; dmsetup resume --nolockfs database"


_PACKAGES = "apt,bash,coreutils,curl,iproute2,libcurl4,libssl3,nginx,openssl,perl-base,sqlite3,tar,util-linux"
_UPGRADE = f"dpkg --install /var/cache/apt/archives/{{{_PACKAGES}}}_*.deb; systemctl restart nginx"
_DEPLOY = """mkdir /opt/release; cp -r /usr/lib/python3.11/{asyncio,email,http,logging,xml} /opt/release
    python3 -m compileall -fq /opt/release
    systemctl stop shop; sleep 10; systemctl start shop; systemctl reload nginx"""
_BACKUP = """sqlite3 /srv/database/shop.db "vacuum into '/var/backups/shop.db'"
    tar -czf /var/backups/all.tar.gz -C / var/backups/shop.db etc usr/lib usr/bin; sync"""
_WORKERS = "bash -c 'for _ in `seq 16`; do while :; do :; done & sleep 2; done; wait'"
# Beyond the wire, so that the host sees only what it would of a bad link.
_LOSS = """ip netns exec outside nft 'add table ip loss
    add chain ip loss arriving { type filter hook input priority 0; }
    add rule ip loss arriving numgen random mod 100 < 15 drop'"""

SCENARIOS = {
    "upgrade": Scenario("harmless", HARMLESS, _UPGRADE),
    "deploy": Scenario("harmless", HARMLESS, _DEPLOY),
    "backup": Scenario("harmless", HARMLESS, _BACKUP),
    "reboot": Scenario("harmless", HARMLESS, "systemctl reboot; sleep infinity"),
    "leak": Scenario("exhaustion", PAGE, _service("cache", "python3 /job/hogs.py leak $LENGTH") + " || true"),
    "full-disk": Scenario(
        "exhaustion", PAGE, _service("uploads", "python3 /job/hogs.py fill $LENGTH"), "rm /srv/uploads/new"
    ),
    "thrashing": Scenario(
        "sustained",
        PAGE,
        "swapon /swap; " + _service("reports", "python3 /job/hogs.py thrash $((2 * LENGTH))"),
        "systemctl stop reports; swapoff /swap",
    ),
    "runaway": Scenario("sustained", PAGE, _service("workers", _WORKERS), "systemctl stop workers"),
    "slow-disk": Scenario(
        "sustained", PAGE, _database_on("delay /dev/vdb 0 300"), _database_on("linear /dev/vdb 0")
    ),
    "lost-packets": Scenario(
        "sustained", ("warning", "critical"), _LOSS, "ip netns exec outside nft delete table ip loss"
    ),
    "dead-service": Scenario(
        "sustained", ("warning",), "systemctl kill --signal KILL shop", "systemctl start shop"
    ),
}
