"""Names from outside, made safe for a terminal or a log."""


def printable(text: str) -> str:
    """Control characters become escapes, so that a name can neither start a line nor move the cursor."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
