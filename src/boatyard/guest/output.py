"""A command's output, kept in bounded memory and on bounded disk."""

from contextlib import suppress
from pathlib import Path

HEAD, TAIL = 6_000, 10_000
MAX_SPILL = 64 << 20
KEPT_SPILLS = 20


def text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


class Clip:
    """The start and the end of a byte stream. The end gets more room, since that is where test summaries are."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        room = HEAD - len(self._head)
        self._head += data[:room]
        self._tail += data[max(room, len(data) - TAIL) :]
        del self._tail[:-TAIL]
        self.size += len(data)

    @property
    def omitted(self) -> int:
        return self.size - len(self._head) - len(self._tail)

    def __str__(self) -> str:
        if not self.omitted:
            return text(self._head + self._tail)
        return f"{text(self._head)}\n[... {self.omitted:,} bytes omitted ...]\n{text(self._tail)}"


class Spill:
    """All of the output, in the order it came. It reaches the disk only once it is too long to show whole."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._unwritten = bytearray()
        self._size = 0

    @property
    def path(self) -> Path:
        return self._folder / self._name

    def add(self, data: bytes) -> None:
        if self._size >= MAX_SPILL:
            return
        self._unwritten += data[: MAX_SPILL - self._size]
        self._size += len(data)
        if self._size > HEAD + TAIL:
            if self._size >= MAX_SPILL:
                self._unwritten += b"\n[this file is cut off at %d MB]\n" % (MAX_SPILL >> 20)
            with suppress(OSError):  # a full disk must not stall the command
                if not self.path.exists():
                    self._make_room()
                with self.path.open("ab") as file:
                    file.write(self._unwritten)
            self._unwritten.clear()

    def _make_room(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        for old in sorted(self.path.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-KEPT_SPILLS]:
            old.unlink()
