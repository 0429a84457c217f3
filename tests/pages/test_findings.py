"""An incident's lines."""

from agent.incidents.cause import Cause
from agent.incidents.harm import Harm
from agent.incidents.incident import Incident
from agent.pages.findings import why


def test_the_culprit_is_named_before_the_service_of_a_harm_that_has_ended():
    disk = Harm("exhaustion", "/srv:filesystem_used_ratio", "disk space", True, 0.9, 1, 60)
    earlier = Harm("exhaustion", "a.service:x_ratio", "a.service's memory", True, 1, 1, ended=True)
    cause = Cause(disk.feature, "disk space", "space", "rose", "b.service", 4e8, 0.9, seconds=300)
    text = str(why(Incident(1, 0, 0, True, (), (), harms=(disk, earlier), causes=(cause,)), 6))
    assert text.index("disk space runs out") < text.index("b.service") < text.index("a.service")
