"""A file or standard input, gzipped or not, as text."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from agent.errors import UserError

_NOT_TEXT = {
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "a spreadsheet's workbook or a zip archive; save or unpack it as CSV",
    (b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"): "compressed, and not by gzip; unpack it first",
    (b"PAR1",): "a Parquet file; export it as CSV",
    (b"\x96\xd5", b"\xd5\x96"): "sar's own data file; export it with `sadf -d`",
}


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, or UTF-16 with its byte-order mark. The path `-` is standard input."""
    if str(path) == "-" and sys.stdin is None:
        raise UserError("standard input is closed")
    with ExitStack() as stack:
        binary: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        try:
            if binary.peek(1).startswith(b"\x1f"):
                binary = stack.enter_context(gzip.open(binary))
            for starts, cause in _NOT_TEXT.items():
                if binary.peek(8).startswith(starts):
                    raise UserError(f"{source_name(path)}: not text: it is {cause}")
            wide = binary.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield io.TextIOWrapper(binary, "utf-16" if wide else "utf-8-sig")
        except UnicodeError:
            raise UserError(f"{source_name(path)}: not UTF-8 text; save it as CSV in UTF-8") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(f"{source_name(path)}: the gzip data is damaged or cut short: {error}") from None
