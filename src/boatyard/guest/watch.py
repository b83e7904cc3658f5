"""Which paths changed, from inotify, so that a step that changes nothing costs nothing."""

import ctypes
import os
import struct
from collections.abc import Container
from contextlib import suppress

MAX_PATHS = 200
"""Past this many, one scan of the whole tree is cheaper than naming them."""

EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name
MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
OVERFLOW, IS_DIR = 0x4000, 0x40000000
CHANGES = MODIFY | ATTRIB | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE

libc = ctypes.CDLL(None, use_errno=True)


class Watcher:
    """Watches the working directory. Whenever it may have missed something, it answers "everything"."""

    def __init__(self, skipped_names: Container[str]) -> None:
        self._skipped_names = skipped_names
        self._descriptor = -1
        self._folders: dict[int, str] = {}
        self._changed: set[str] | None = None

    def restart(self, ignored: Container[str] = ()) -> None:
        """Take the tree as it is now to be unchanged, and watch all but the `ignored` folders."""
        if self._descriptor < 0:
            self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._drain()
        self._changed = set()
        self.watch(".", ignored)

    def watch(self, top: str, ignored: Container[str] = ()) -> None:
        for folder, inner, _ in os.walk(top):
            folder = os.path.normpath(folder)
            if folder in ignored or os.path.basename(folder) in self._skipped_names:
                inner.clear()
            elif (watch := libc.inotify_add_watch(self._descriptor, os.fsencode(folder), CHANGES)) >= 0:
                self._folders[watch] = folder
            else:  # the kernel's limit on watches or instances was reached
                self._changed = None
                return

    def any_change(self) -> bool:
        self._drain()
        return self._changed is None or bool(self._changed)

    def take(self) -> set[str] | None:
        """The paths that changed since the last call, or None for everything, which calls for `restart`."""
        self._drain()
        changed = self._changed
        if changed is not None:
            self._changed = set()
        return changed

    def lose_track(self) -> None:
        self._changed = None

    def _drain(self) -> None:
        with suppress(OSError):
            while data := os.read(self._descriptor, 1 << 16):
                offset = 0
                while offset < len(data) and self._changed is not None:
                    watch, mask, _, length = EVENT.unpack_from(data, offset)
                    offset += EVENT.size + length
                    self._note(self._folders.get(watch, "."), mask, data[offset - length : offset].rstrip(b"\0"))

    def _note(self, folder: str, mask: int, raw_name: bytes) -> None:
        name = os.fsdecode(raw_name)
        moved_folder = mask & IS_DIR and mask & MOVED_FROM  # its watches now have the wrong paths
        lost_track = mask & OVERFLOW or moved_folder or name in (".gitignore", ".gitattributes")
        if lost_track or self._changed is None or len(self._changed) >= MAX_PATHS:
            self._changed = None
        elif name and not (mask & IS_DIR and name in self._skipped_names):
            self._changed.add(os.path.normpath(os.path.join(folder, name)))
