"""Following a session from the terminal."""

from boatyard.api import Session
from boatyard.cli.connection import connect
from boatyard.cli.text import tell
from boatyard.cli.transcript import Transcript
from boatyard.client import Client, Unreachable
from boatyard.errors import Unavailable
from boatyard.events.types import Event, Live
from boatyard.settings import Settings

RESTARTS = 3


class Watch:
    """Shows a session's events, each once, across interruptions and restarts of the server."""

    def __init__(self, settings: Settings, client: Client, session: Session, after: int, as_json: bool) -> None:
        self.client, self.session = client, session
        self._settings, self._after = settings, after
        self._transcript = None if as_json else Transcript(session)
        if as_json:
            tell(f"Session {session.id}")

    def to_the_end(self) -> int:
        """Gives the exit code."""
        for restarts_left in reversed(range(RESTARTS + 1)):
            try:
                for item in self.client.follow(
                    self.session.id, self._after, live=True, patience=60 if self._settings.url else 3
                ):
                    self._show(item)
                break
            except Unreachable:
                if self._settings.url or not restarts_left:
                    raise
                self.client = connect(self._settings)
        session = self.client.get(self.session.id)
        if self._transcript:
            self._transcript.conclude(session)
        if session.status in ("failed", "paused"):
            reason = session.reason or "The session was paused."
            tell(f"boatyard: {reason}\nTo go on from here: boatyard resume {session.id}")
        return int(session.status in ("failed", "paused", "waiting"))

    def _show(self, item: Event | Live) -> None:
        if not isinstance(item, Live):
            self._after = item.seq
        elif item.type == "alert":
            raise Unavailable(item.text)
        if self._transcript:
            self._transcript.show(item)
        elif not isinstance(item, Live):
            print(item.model_dump_json(), flush=True)
