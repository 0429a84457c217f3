"""Traffic and trouble on the network."""

from math import nan

import psutil

from agent.sources.host.collector import Context, Reading
from agent.sources.host.devices import Chooser, Kind, summed, with_devices
from agent.sources.host.procfs import read_if_offered
from agent.sources.host.rates import Counters, Rates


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
        self._rates = Rates(self._read, context)

    def _kind_of(self, name: str) -> Kind:
        if (self._sysfs / "class/net" / name / "device").exists():
            return Kind.HARDWARE
        return Kind.IGNORED if name == "lo" else Kind.VIRTUAL

    def _read(self) -> Counters:
        interfaces, counters = psutil.net_io_counters(pernic=True, nowrap=False), {}
        for name in self._chooser.choose(interfaces):
            io = interfaces[name]
            errors, drops = io.errin + io.errout, io.dropin + io.dropout
            counters[name] = io.bytes_recv, io.bytes_sent, io.packets_recv, io.packets_sent, errors, drops
        return counters

    def collect(self) -> Reading:
        rates = self._rates.per_second()
        values = summed(rates.values(), len(self.FEATURES))
        return with_devices(values, self._rates.counters, rates) if self._separate else Reading(values)


class Tcp:
    FEATURES = ("tcp_retransmits_per_second",)

    def __init__(self, context: Context) -> None:
        self._path = context.settings.procfs / "net/snmp"
        self._rates = Rates(self._read, context)

    def _read(self) -> Counters:
        lines = [line.split() for line in read_if_offered(self._path).splitlines() if line[:4] == b"Tcp:"]
        return {"host": (int(lines[1][lines[0].index(b"RetransSegs")]),)} if lines else {}

    def collect(self) -> Reading:
        return Reading(self._rates.per_second().get("host", (nan,)))
