"""Reading and writing files for the model."""

import os
import re
import stat
from binascii import b2a_base64
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from .output import text
from .protocol import Message

MAX_READ_BYTES = 50_000
MAX_LINE_BYTES = 2_000
MAX_IMAGE_BYTES = 3_700_000  # 5 MB once in base64, which is the lowest of the providers' limits
MAX_EDIT_BYTES = 64 << 20

IMAGES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}


def image_type(data: bytes) -> str | None:
    return next((f"image/{name}" for name, magic in IMAGES.items() if re.match(magic, data)), None)


def read(path: Path, offset: int, limit: int) -> Message:
    size = _size_of_regular_file(path)
    with path.open("rb") as file:
        start = file.peek(4096)[:4096]
        if media_type := image_type(start):
            if size > MAX_IMAGE_BYTES:
                raise ValueError(f"This image is {size:,} bytes; the most is {MAX_IMAGE_BYTES:,}. Scale it down first.")
            data = b2a_base64(file.read(), newline=False).decode()
            return {"kind": "image_data", "path": str(path), "media_type": media_type, "base64": data}
        _require_text(path, start)

        shown: list[bytes] = []
        room, total, line = MAX_READ_BYTES, 0, b"\n"
        for total, line in enumerate(_lines(file), 1):
            if total >= offset and len(shown) < limit and room > 0:
                shown.append(line.removeprefix(BOM_UTF8) if total == 1 else line)
                room -= len(line) + 8
    if offset > max(total, 1):
        raise ValueError(f"{path} has only {total} lines, so there is nothing at line {offset}.")
    return {
        "kind": "file",
        "path": str(path),
        "text": text(b"".join(shown)).replace("\r\n", "\n"),
        "first_line": offset,
        "total_lines": total,
        "crlf": any(line.endswith(b"\r\n") for line in shown),
        "final_newline": line.endswith(b"\n"),
    }


def write(path: Path, content: str) -> Message:
    created = not path.exists()
    if not created:
        _size_of_regular_file(path)
    save(path, data := content.encode())
    return {"kind": "write", "path": str(path), "size": len(data), "created": created}


def load(path: Path) -> bytes:
    if _size_of_regular_file(path) > MAX_EDIT_BYTES:
        raise ValueError(f"{path} is over {MAX_EDIT_BYTES >> 20} MB. Change it with a shell command such as sed.")
    _require_text(path, (data := path.read_bytes())[:4096])
    return data


def save(path: Path, data: bytes) -> None:
    """Replace the file in one step, so that a full disk leaves the old one. Its mode and links to it stay."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".boatyard-{os.urandom(6).hex()}")
    try:
        draft.write_bytes(data)
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None


def _lines(file: BufferedReader) -> Iterator[bytes]:
    """The file's lines, long ones cut short without ever being held whole."""
    while line := file.readline(MAX_LINE_BYTES):
        rest, skipped = line, 0
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(1 << 20)
            skipped += len(rest.rstrip(b"\r\n"))
        cut = b" [... %d more bytes on this line]" % skipped if skipped else b""
        yield line if rest is line else line + cut + rest[-1:]


def _size_of_regular_file(path: Path) -> int:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise ValueError(f"{path} is a directory. List it with glob or `ls`.")
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is a device, pipe or socket, not a file.")
    return status.st_size


def _require_text(path: Path, start: bytes) -> None:
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ValueError(f"{path} is UTF-16 text. Work on it through `iconv -f utf-16`, and keep its encoding.")
    if b"\0" in start:
        raise ValueError(f"{path} is a binary file. Look at it with `file` or `od`.")
