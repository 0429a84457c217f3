"""Traffic and trouble on the network."""

import os
import re
from math import nan
from pathlib import Path

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import Chooser, Kind, summed, with_devices
from agent.sources.host.procfs import ProcFile
from agent.sources.host.rates import Counters, Rates

REPRESENTOR_PORT = re.compile(rb"([cp]\d+)?pf\d+")  # As in pf0vf1. The uplink is p0.


class Network:
    FEATURES = (
        "network_receive_bytes_per_second",
        "network_transmit_bytes_per_second",
        "network_receive_packets_per_second",
        "network_transmit_packets_per_second",
        "network_errors_per_second",
        "network_drops_per_second",
    )

    def __init__(self, context: Context) -> None:
        self._sysfs, self._separate = context.settings.sysfs, context.settings.network.separate
        self._chooser = Chooser(context.settings.network, self._kind_of)
        file = ProcFile(context.settings.procfs / "net/dev", has_short_records=True)
        self._rates = Rates(file.read, self._parse, context)
        self.fetch = self._rates.fetch

    def _kind_of(self, name: str) -> Kind:
        folder = self._sysfs / "class/net" / name
        if (folder / "device").exists():
            return Kind.VIRTUAL if _repeats_another_card(folder) else Kind.HARDWARE
        return Kind.IGNORED if name == "lo" else Kind.VIRTUAL

    def _parse(self, table: bytes) -> Counters:
        # To parse every interface's 16 numbers would take most of 1% of a core for 2,000 veths.
        rows, counters = {}, {}
        for line in os.fsdecode(table).split("\n")[2:-1]:
            name, numbers = line.rsplit(":", 1)
            rows[name.lstrip(" ")] = numbers
        for name in self._chooser.choose(rows):
            row = rows[name].split()
            bytes_in, packets_in, errors_in, drops_in = map(int, row[:4])
            bytes_out, packets_out, errors_out, drops_out = map(int, row[8:12])
            errors, drops = errors_in + errors_out, drops_in + drops_out
            counters[name] = bytes_in, bytes_out, packets_in, packets_out, errors, drops
        return counters

    def collect(self) -> Reading:
        rates = self._rates.per_second()
        values = summed(rates.values(), len(self.FEATURES))
        return with_devices(values, self._rates.counters, rates) if self._separate else Reading(values)


def _repeats_another_card(folder: Path) -> bool:
    return (
        # A virtual function under netvsc or net_failover. A bond, team or bridge has no `device`.
        (folder / "master/device").exists()
        # A port of a built-in switch, which the host reaches through a card.
        or b"DEVTYPE=dsa" in _attribute(folder / "uevent").split()
        # The host's end of a function's link to the switch inside a card.
        or bool(REPRESENTOR_PORT.match(_attribute(folder / "phys_port_name")))
    )


def _attribute(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # Most drivers refuse to name a port.
        return b""


class Tcp:
    FEATURES = ("tcp_retransmits_per_second", "tcp_accepts_per_second", "tcp_listen_overflows_per_second")
    _COUNTERS = ("Tcp:RetransSegs", "Tcp:PassiveOpens", "TcpExt:ListenOverflows")

    def __init__(self, context: Context) -> None:
        self._files = [ProcFile(context.settings.procfs / "net" / name) for name in ("snmp", "netstat")]
        self._rates = Rates(self._read, self._parse, context)

    def _read(self) -> str:
        return b"".join(file.read_if_offered() for file in self._files).decode()

    def _parse(self, text: str) -> Counters:
        """Each protocol has a line of names, and then one of numbers."""
        lines = [line.split() for line in text.splitlines() if line.startswith("Tcp")]
        tables = {names[0]: (names, numbers) for names, numbers in zip(lines[::2], lines[1::2], strict=True)}
        counters = {}
        for counter in self._COUNTERS:
            protocol, name = counter.split(":")
            names, numbers = tables.get(f"{protocol}:", ([], []))
            if name in names:
                counters[counter] = (int(numbers[names.index(name)]),)
        return counters

    def collect(self) -> Reading:
        rates = self._rates.per_second()
        return Reading([rates[counter][0] if counter in rates else nan for counter in self._COUNTERS])
