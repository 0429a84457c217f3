"""Stories and curves as bytes: zlib streams, which carry checksums, of JSON and of plain numbers."""

import json
import zlib
from collections.abc import Sequence

import numpy as np

from agent.incidents.story import Story
from agent.record.curves import HIGH, LOW, MEAN, PLANES, Curves

FORMAT = 1
MAX_UNPACKED_BYTES = 2**28
# Of a float32's four, the lowest is left out. That keeps four digits, and the rest would be noise.
KEPT_BYTES, HALF_OF_THE_REST = 3, 0x80


def pack_story(story: Story | None) -> bytes:
    return zlib.compress(json.dumps(story and story.to_json(), separators=(",", ":")).encode())


def unpack_story(content: bytes) -> tuple[Story | None, bytes]:
    """Also gives what follows it."""
    text, rest = _inflate(content)
    fields = json.loads(text)
    return fields and Story.from_json(fields), rest


def pack_curves(pieces: Sequence[Curves]) -> bytes:
    packer = zlib.compressobj()
    parts = [packer.compress(json.dumps([[len(c), c.names] for c in pieces], separators=(",", ":")).encode())]
    parts.append(packer.compress(b"\n"))
    for curves in pieces:
        milliseconds = np.rint(1000 * np.array([curves.times, curves.seconds])).astype("<i8")
        parts.append(packer.compress(_bytewise(np.diff(milliseconds, prepend=0), 8)))
        bits = (curves.table.astype("<f4", copy=False).view("<u4") + np.uint32(HALF_OF_THE_REST)) >> 8
        # What repeats becomes zeros: the extremes of a single sample, and a value that stands still.
        bits[LOW : HIGH + 1] ^= bits[MEAN]
        bits[:, 1:] ^= bits[:, :-1].copy()
        parts.append(packer.compress(_bytewise(bits.swapaxes(1, 2), KEPT_BYTES)))
    return b"".join([*parts, packer.flush()])


def unpack_curves(content: bytes) -> list[Curves]:
    data, pieces = _inflate(content)[0], []
    start = data.index(b"\n") + 1
    for rows, names in json.loads(data[:start]):
        milliseconds, start = _numbers(data, start, (2, rows), "<i8", 8)
        bits, start = _numbers(data, start, (len(PLANES), len(names), rows), "<u4", KEPT_BYTES)
        bits = np.bitwise_xor.accumulate(bits, axis=2, out=bits).swapaxes(1, 2)
        bits[LOW : HIGH + 1] ^= bits[MEAN]
        bits <<= 8
        times, seconds = milliseconds.cumsum(1) / 1000
        pieces.append(Curves(times, seconds, tuple(names), bits.view("<f4")))
    return pieces


def is_whole(content: bytes) -> bool:
    """Of packed curves, or none."""
    try:
        return not content or bool(_inflate(content))
    except ValueError, zlib.error:
        return False


def _bytewise(numbers: np.ndarray, kept: int) -> bytes:
    """First every number's lowest byte, and so on, since like bytes pack better together."""
    return np.ascontiguousarray(numbers).view("u1").reshape(-1, numbers.itemsize).T[:kept].tobytes()


def _numbers(data: bytes, start: int, shape: tuple[int, ...], kind: str, kept: int) -> tuple[np.ndarray, int]:
    """The reverse of `_bytewise`, and where the next array starts."""
    count = int(np.prod(shape))
    stored = np.frombuffer(data, "u1", kept * count, start).reshape(kept, count)
    numbers = np.zeros(shape, kind)
    numbers.reshape(-1, 1).view("u1")[:, :kept] = stored.T
    return numbers, start + kept * count


def _inflate(content: bytes) -> tuple[bytes, bytes]:
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(content, MAX_UNPACKED_BYTES)
    if not unpacker.eof:
        raise ValueError("it is cut short")
    return data, unpacker.unused_data
