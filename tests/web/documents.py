"""What an agent of 0.1.0 answered at /api/status, shortened."""

BAND = {"expected": 0.25, "lower": 0.2, "upper": 0.3, "score": 52.0}
STATUS_OF_0_1_0 = {
    "host": "web-1",
    "version": "0.1.0",
    "time": 1799065957.042,
    "last_sample_time": 1799065957.042,
    "status": "normal",
    "score": 2.9,
    "warmup_left": 0.0,
    "maintenance_end": None,
    "frozen": False,
    "problems": [],
    "health": {"missed_ticks": 0, "collectors": {"cpu": True}, "config_reloaded": True},
    "features": [{"name": "memory_used_ratio", "judged": True, "leading": True, "value": 0.9, **BAND}],
    "rules": [{"name": "moving_average", "flag": True, "ready": True, "score": 0.79}],
    "incidents": [
        {
            "number": 1,
            "start": 1799065881.042,
            "peak_score": 2.9,
            "critical": False,
            "rules": ["burst", "moving_average"],
            "leads": [{"feature": "memory_used_ratio", "seen": 0.9, **BAND}],
            "processes": [{"name": "hog", "pid": 26877, "unit": None, "resource": "memory", "share": 0.6}],
            "end": None,
            "outcome": None,
            "explanation": "memory_used_ratio 0.9, usually 0.2 to 0.3; top process hog (26877)",
        }
    ],
}
