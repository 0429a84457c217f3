"""What happens to the host, as shell commands that run in the virtual machine, and the tiers that fit."""

from dataclasses import dataclass

TIERS = ("none", "anomaly", "warning", "critical")
HARMLESS, PAGE = ("none", "anomaly"), ("critical",)
TICKET, TICKET_OR_PAGE = ("warning",), ("warning", "critical")
NOBODY = ""


@dataclass(frozen=True)
class Scenario:
    """`harmless` ends with its command, `exhaustion` by the crash, and `reset` by one. Others are undone."""

    group: str
    tiers: tuple[str, ...]
    command: str  # $LENGTH is the planned number of seconds.
    undo: str = ""
    culprit: str | None = None  # The unit that must be named first. NOBODY if none may be.


def _service(name: str, command: str) -> str:
    """In a unit of its own, where the OOM killer may end it. The command may begin with its properties."""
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

_TRACKING = """nft 'add table ip track
    add chain ip track leaving { type filter hook output priority 0; }
    add rule ip track leaving ct state new counter'
    sysctl net.netfilter.nf_conntrack_max=2048 net.netfilter.nf_conntrack_udp_timeout=120
    """
_MIRROR = """for n in 1 2; do truncate -s 32M /var/tmp/half$n; losetup /dev/loop$n /var/tmp/half$n; done
    mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 /dev/loop[12]
    mdadm /dev/md0 --fail /dev/loop2"""


def _hog(unit: str, program: str, *properties: str) -> str:
    return _service(unit, " ".join([*(f"-p {each}" for each in properties), "python3 /job/hogs.py", program]))


def _ext4_error(policy: str) -> str:
    return f"""truncate -s 32M /var/tmp/spare; mkfs.ext4 -qF /var/tmp/spare; losetup /dev/loop0 /var/tmp/spare
    mount -o errors={policy} /dev/loop0 /mnt; sleep 20; echo drill >/sys/fs/ext4/loop0/trigger_fs_error"""


_MAY_DIE, _UNMOUNT = " || true", "umount /mnt; losetup --detach /dev/loop0"
_LOG = "/srv/uploads/chat.log"

SCENARIOS = {
    "upgrade": Scenario("harmless", HARMLESS, _UPGRADE),
    "deploy": Scenario("harmless", HARMLESS, _DEPLOY),
    "backup": Scenario("harmless", HARMLESS, _BACKUP),
    "reboot": Scenario("harmless", HARMLESS, "systemctl reboot; sleep infinity"),
    "leak": Scenario("exhaustion", PAGE, _hog("cache", "leak $LENGTH") + _MAY_DIE, culprit="cache.service"),
    "leak-to-reset": Scenario("reset", PAGE, _hog("cache", "leak $LENGTH"), culprit="cache.service"),
    "calm-reset": Scenario("reset", HARMLESS, "true"),
    "service-leak": Scenario(
        "exhaustion",
        PAGE,
        _hog("mailer", "leak $LENGTH 100", "MemoryMax=100M") + _MAY_DIE,
        culprit="mailer.service",
    ),
    "full-disk": Scenario(
        "exhaustion", PAGE, _hog("uploads", "fill $LENGTH"), "rm /srv/uploads/new", "uploads.service"
    ),
    "log-flood": Scenario(
        "exhaustion",
        TICKET_OR_PAGE,
        _hog("chat", "flood $((LENGTH / 2))", f"StandardOutput=append:{_LOG}") + _MAY_DIE,
        f"rm {_LOG}",
        "chat.service",
    ),
    "thrashing": Scenario(
        "sustained",
        PAGE,
        "swapon /swap; " + _hog("reports", "thrash $((2 * LENGTH))"),
        "systemctl stop reports; swapoff /swap",
        "reports.service",
    ),
    "runaway": Scenario(
        "sustained", PAGE, _service("workers", _WORKERS), "systemctl stop workers", "workers.service"
    ),
    "slow-disk": Scenario(
        "sustained", PAGE, _database_on("delay /dev/vdb 0 300"), _database_on("linear /dev/vdb 0"), NOBODY
    ),
    "lost-packets": Scenario(
        "sustained", TICKET_OR_PAGE, _LOSS, "ip netns exec outside nft delete table ip loss"
    ),
    "dead-service": Scenario(
        "sustained", TICKET, "systemctl kill --signal KILL shop", "systemctl start shop", "shop.service"
    ),
    "stopped-server": Scenario(
        "sustained", TICKET, "systemctl stop nginx", "systemctl start nginx", "nginx.service"
    ),
    "limit-kill": Scenario(
        "sudden", TICKET, _hog("resize", "leak 1 100", "MemoryMax=40M") + _MAY_DIE, "", "resize.service"
    ),
    "throttled": Scenario(
        "sustained",
        TICKET,
        _service("indexer", "-p CPUQuota=10% bash -c 'while :; do :; done'"),
        "systemctl stop indexer",
        "indexer.service",
    ),
    "full-conntrack": Scenario(
        "sustained",
        TICKET_OR_PAGE,
        _TRACKING + _hog("crawler", "crawl $((2 * LENGTH))"),
        "systemctl stop crawler; nft delete table ip track; sysctl net.netfilter.nf_conntrack_max=65536",
    ),
    "never-accepts": Scenario(
        "sustained", TICKET_OR_PAGE, _hog("deaf", "ignore $((2 * LENGTH))"), "systemctl stop deaf"
    ),
    "ext4-error": Scenario("sudden", TICKET, _ext4_error("continue"), _UNMOUNT),
    "failed-ext4": Scenario("sudden", PAGE, _ext4_error("remount-ro"), _UNMOUNT),
    "degraded-raid": Scenario(
        "sudden", TICKET, _MIRROR, "mdadm --stop /dev/md0; losetup --detach /dev/loop[12]"
    ),
}
