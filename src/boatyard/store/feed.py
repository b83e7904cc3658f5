"""Tells listeners in this process what has just happened in a session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from boatyard.events.types import Event, Live

Listener = Callable[[Event | Live], None]


class Feed:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = {}

    @contextmanager
    def listening(self, session_id: str, listener: Listener) -> Iterator[None]:
        self._listeners.setdefault(session_id, []).append(listener)
        try:
            yield
        finally:
            self._listeners[session_id].remove(listener)
            if not self._listeners[session_id]:
                del self._listeners[session_id]

    def publish(self, session_id: str, item: Event | Live) -> None:
        for listener in tuple(self._listeners.get(session_id, ())):
            listener(item)
