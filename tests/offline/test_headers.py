"""What a header says of names and zones, and files that are no tables."""

from datetime import UTC, datetime

import pytest

from agent.errors import UserError

BODY = "".join(f"2024-02-05 07:0{minute}:00,1,2,3,4\n" for minute in range(4))
GROUPED = ("cpu user", "cpu idle", "disk user", "disk idle")
PLAIN = ("a", "b", "c", "d")
HEADERS = {
    "merged cells": (",cpu,,disk,\ntime,user,idle,user,idle\n", GROUPED),
    "the time above": ("Time,cpu,,disk,\n,user,idle,user,idle\n", GROUPED),
    "as pandas writes": (",cpu,cpu,disk,disk\n,user,idle,user,idle\ntime,,,,\n", GROUPED),
    "under titles": (
        "Report\nHost:,web-1,,User:,root\nsystem,cpu,,disk,\ntime,user,idle,user,idle\n",
        GROUPED,
    ),
    "a row for each fact": ("Id,m1,m2,m3,m4\nStatus,ok,ok,ok,ok\nLabel,a,b,c,d\n", PLAIN),
    "terse names": (",cpu,,net,\ntime,usr,sys,recv,send\n", ("cpu usr", "cpu sys", "net recv", "net send")),
    "names that need none": (",Some,,More,\ntime,a,b,c,delay\n", ("a", "b", "c", "delay")),
    "a title": ("My server,,,,\ntime,a,b,c,d\n", PLAIN),
    "a title of two cells": ("Host,web-1,,,\ntime,a,b,c,d\n", PLAIN),
    "a title of four": ("Host:,web-1,,User:,root\ntime,a,b,c,d\n", PLAIN),
    "a title of pairs": ("Host,web-1,By,bob\ntime,a,b,c,d\n", PLAIN),
    "units": ("time,a,b,c,d\n,%,%,B,B\n", PLAIN),
}


@pytest.mark.parametrize("form", HEADERS)
def test_a_header_of_several_rows(read, form):
    header, names = HEADERS[form]
    assert read(header + BODY)[0] == names
    names_again, times, _ = read(header + BODY + header + BODY.replace(" 07:", " 08:"))
    assert (names_again, len(times)) == (names, 8)


def test_the_hosts_features_are_known_however_they_are_typed(read):
    header = "Time,CPU Busy Ratio,/Data:Filesystem-Used-Ratio,cpu_busy_ratio ,CPU Usage\n"
    assert read(header + BODY)[0] == (
        "CPU Busy Ratio",
        "/Data:filesystem_used_ratio",
        "cpu_busy_ratio",
        "CPU Usage",
    )
    assert read("time,MEMORY USED RATIO,b,c,d\n" + BODY)[0][0] == "memory_used_ratio"


@pytest.mark.parametrize(
    ("content", "users"),
    [
        ("time,x\n2024-07-05 08:00:00 EDT,1", "Asia/Tokyo"),
        ("when,x\n7/5/24 2:00 PM CEST,1\n7/15/24 2:00 PM CEST,1", None),
        ("time,x\nFri Jul  5 21:00:00 JST 2024,1", None),
        ("time,x\n2024-07-05T14:00:00[Europe/Berlin],1", None),
        ("time,x\n2024-07-05 17:30 IST,1", "Asia/Kolkata"),
        ("time,x\n2024-07-05 13:00 IST,1", "Europe/Dublin"),
        ("time,timezone,x\n2024-07-05 14:00,Europe/Rome,1", None),
        ("time,tz,x\n2024-07-05T12:00:00Z,+02:00,1", None),
        ("time,tz,x\n2024-07-05 21:00,local,1", "Asia/Tokyo"),
        ("Time (UTC),x\n2024-07-05 12:00,1", "Asia/Tokyo"),
        ("time_utc,x\n2024-07-05 12:00,1", "Asia/Tokyo"),
        ("Time (GMT+05:30),x\n2024-07-05 17:30,1", None),
        ("Time (CET),x\n2024-07-05 14:00,1", "Europe/Paris"),
        ("Time (AM/PM),x\n2024-07-05 9:00 PM,1", "Asia/Tokyo"),
        ("TIME AT,x\n2024-07-05 21:00,1", "Asia/Tokyo"),
        ("time,x\nUTC,%\n2024-07-05 12:00,1", "Asia/Tokyo"),
        ("Time zone: America/Chicago\ntime,x\n2024-07-05 07:00,1", "Asia/Tokyo"),
        ("(PDH-CSV 4.0) (W. Europe Daylight Time)(-120),x\n2024/07/05 14:00:00.000,1", "Asia/Tokyo"),
        (
            "Date:,05 Jul 2024 14:00:00 CEST\ntime,x\n05-07 14:00:00,1\n05-07 14:01:00,1\n05-07 14:02:00,1",
            None,
        ),
    ],
)
def test_a_zone_that_the_file_states_is_used(read, content, users):
    assert read(content, timezone=users)[1][0] == datetime(2024, 7, 5, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("header", "name"), [("Time (PT)", "PT"), ("Time zone: Eastern Time\ntime", "Eastern Time")]
)
def test_an_unknown_zone_in_the_header_needs_the_users(read, header, name):
    with pytest.raises(UserError, match=f"is in {name}, which is no known zone"):
        read(f"{header},x\n2024-07-05 12:00,1", timezone=None)
    assert read(f"{header},x\n2024-07-05 12:00,1")[0] == ("x",)


def test_times_without_a_year_cross_new_year(read):
    stamps = ["31-12 23:58:00", "31-12 23:59:00", "01-01 00:00:00"]
    times = read("Date:,31 Dec 2023\ntime,x\n" + "".join(f"{stamp},1\n" for stamp in stamps))[1]
    assert (times - datetime(2024, 1, 1, tzinfo=UTC).timestamp()).tolist() == [-120, -60, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,x\n2024-02-05 07:00 IST,1\n", r"in.csv:2: .* IST, which may be .*UTC\+05:30.* --timezone"),
        ("time (CST),x\n2024-02-05 07:00,1\n", r"CST, which may be .*UTC-06:00"),
        ("time,x\n2024-02-05 07:00 XYZ,1\n", "XYZ, which is no known zone"),
        ("time,x\n25-02 07:00:00,1\n", "in.csv:2: .* has no year"),
        ("Linux 6.1 (db)\t03/01/24\n\n" + "00:01:00  all  1.5  98.5\n" * 9, "set apart by spaces.*sadf -d"),
        ("00:00:00  CPU  %user\n" + "00:01:00  all  1,5  98,5\n" * 9, "set apart by spaces"),
        ("time cpu\n1700000000 0.5\n1700000060 0.6\n", "set apart by spaces"),
        ("1700000000,15 Mar 2024\n1700000060,15 Mar 2024\n", "needs a header"),
        ("AAA,progname,nmon\nAAA,interval,60\n", "nmon"),
        ("<!DOCTYPE html>\n<p>Sign in, please\n", "HTML"),
        ("# HELP up Is it up\nup 1\n", "one scrape"),
        ('{"time": 1, "x": 2}\n{"time": 2, "x": 2}\n', "JSON.*CSV"),
        ('[{"time": 1, "x": 2}]', "JSON.*CSV"),
        (b"PK\3\4\x14\0\xff", "workbook"),
        (b"\x96\xd5\x75\x21", "sadf -d"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_gives_the_true_reason(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)
