from email.message import Message

from agent.web.locality import is_local


def test_only_loopback_is_local():
    local, others = ["127.0.0.1", "::1", "::ffff:127.0.0.1"], ["192.0.2.1", "::ffff:192.0.2.1", "fe80::1%a"]
    assert [peer for peer in local + others if is_local(peer, 80, "HTTP/1.1", Message())] == local
