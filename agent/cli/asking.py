"""Ask an agent over HTTP. Whatever answers there is not trusted."""

from agent.errors import UserError
from agent.web.settings import DEFAULT_LISTEN

DEFAULT_URL = f"http://{DEFAULT_LISTEN}"
TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 2**24
# What wording a document raises if it has another shape.
MISSHAPEN = (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError)


def full_url(given: str) -> str:
    if "@" in given:
        raise UserError("--url takes no password; on the agent's host, `sudo hostsigma status` needs none")
    return f"{'' if '://' in given else 'http://'}{given.rstrip('/')}"


def get(url: str, path: str) -> bytes:
    from agent.sources.http_get import GetError, HttpClient

    try:
        answer = HttpClient(url, TIMEOUT_SECONDS, MAX_REPLY_BYTES).get(path, {})
    except GetError as error:
        raise UserError(f"{url}: {error}") from None
    if answer.status != 200:
        raise UserError(f"{url}: {answer.complaint()}")
    return bytes(answer.body)
