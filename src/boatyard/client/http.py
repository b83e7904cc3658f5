"""A typed client for the HTTP API."""

import json
import time
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self, overload
from urllib.parse import quote

import httpx2
from pydantic import ValidationError

from boatyard.api import (
    MAX_BODY_BYTES,
    BuildEnded,
    Collected,
    EnvironmentInfo,
    EventPage,
    Grant,
    GrantPage,
    NetworkPage,
    NetworkRequest,
    Note,
    NotePage,
    Problem,
    SecretInfo,
    SecretPage,
    Session,
    SessionPage,
    SpendingPage,
)
from boatyard.errors import BoatyardError, TooLarge, Unavailable
from boatyard.events.types import EVENT, Event, Live
from boatyard.events.values import ACTIVE, Status, storable

ERRORS = {kind.status: kind for kind in BoatyardError.__subclasses__() if kind.__module__ == BoatyardError.__module__}
SILENCE_SECONDS = 30
"""A stream carries a heartbeat, so one that is silent for this long is dead."""


class Unreachable(Unavailable):
    """No answer came from the server."""


class Client:
    """Every failure is a `BoatyardError` whose message can be shown to a person."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self._http = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx2.Timeout(600, connect=10),
            # A proxy named in the environment is for the outside world, and must not be sent the token.
            trust_env=httpx2.URL(url).host not in ("localhost", "127.0.0.1", "::1"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def ping(self) -> None:
        self._call("GET", f"{self.url}/healthz")

    def create(
        self,
        prompt: str,
        *,
        repo: str | None = None,
        base_branch: str | None = None,
        model: str | None = None,
        agent: str | None = None,
        uncommitted: bytes | None = None,
        base_commit: str | None = None,
        publish: bool = True,
        budget_usd: float | None = None,
        plan: bool = False,
        attempts: int = 1,
        attempt_models: Sequence[str] = (),
        attachments: Sequence[tuple[str, bytes]] = (),
    ) -> Session:
        """Each attachment is a file's name and content."""
        _require_room([uncommitted or b"", *(data for _, data in attachments)])
        body = {
            "prompt": prompt,
            "repo": repo,
            "base_branch": base_branch,
            "base_commit": base_commit,
            "publish": publish,
        }
        options = {"model": model, "agent": agent, "budget_usd": budget_usd, "plan": plan, "attempts": attempts}
        more = {
            "attempt_models": list(attempt_models),
            "uncommitted": b64encode(uncommitted).decode() if uncommitted else None,
            "attachments": _attached(attachments),
        }
        return self._session("POST", "/sessions", {**body, **options, **more})

    def get(self, session_id: str) -> Session:
        return self._session("GET", _path(session_id))

    def sessions(self, statuses: Collection[Status] = ()) -> Iterator[Session]:
        """Newest first, fetched a page at a time. Archived ones come only if asked for."""
        query: dict[str, Any] = {"status": list(statuses)}
        while True:
            page = SessionPage.model_validate_json(self._call("GET", "/sessions", query))
            yield from page.sessions
            if not page.next:
                return
            query["before"] = page.next

    def children(self, session_id: str) -> list[Session]:
        return SessionPage.model_validate_json(self._call("GET", _path(session_id, "children"))).sessions

    def send(
        self, session_id: str, text: str, *, model: str | None = None, attachments: Sequence[tuple[str, bytes]] = ()
    ) -> Session:
        _require_room([data for _, data in attachments])
        return self._session(
            "POST", _path(session_id, "messages"), {"text": text, "model": model, "attachments": _attached(attachments)}
        )

    def set_budget(self, session_id: str, usd: float) -> Session:
        return self._session("POST", _path(session_id, "budget"), {"usd": usd})

    def choose(self, session_id: str, attempt: str, *, force: bool = False) -> Session:
        return self._session("POST", _path(session_id, "choose"), {"attempt": attempt, "force": force})

    def replay(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "replay"))

    def export(self, session_id: str, format: Literal["jsonl", "markdown"] = "jsonl") -> bytes:
        return self._call("GET", _path(session_id, "export"), {"format": format})

    def stop(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "stop"))

    def pause(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "pause"))

    def resume(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "resume"))

    def archive(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "archive"))

    def delete(self, session_id: str) -> None:
        self._call("DELETE", _path(session_id))

    def rewind(self, session_id: str, at: int, *, force: bool = False) -> Session:
        return self._session("POST", _path(session_id, "rewind"), {"at": at, "force": force})

    def fork(self, session_id: str, at: int) -> Session:
        return self._session("POST", _path(session_id, "fork"), {"at": at})

    def hibernate(self, session_id: str) -> Session:
        return self._session("POST", _path(session_id, "hibernate"))

    def discard_sandbox(self, session_id: str, *, force: bool = False) -> Session:
        return Session.model_validate_json(self._call("DELETE", _path(session_id, "sandbox"), {"force": force}))

    def diff(
        self,
        session_id: str,
        *,
        step: int | None = None,
        since: str | None = None,
        until: str | None = None,
        held_back: bool = False,
    ) -> bytes:
        query = {"step": step, "since": since, "until": until, "held_back": held_back}
        return self._call("GET", _path(session_id, "diff"), query)

    def requests(self, session_id: str) -> Iterator[NetworkRequest]:
        """What the sandbox has asked of the network."""
        query = {"after": 0}
        while page := NetworkPage.model_validate_json(self._call("GET", _path(session_id, "network"), query)).requests:
            yield from page
            query["after"] = page[-1].number

    def blob(self, session_id: str, name: str) -> bytes:
        return self._call("GET", _path(session_id, "blobs", name))

    def events(self, session_id: str, after: int = 0, *, types: Collection[str] = ()) -> Iterator[Event]:
        """The events so far."""
        query: dict[str, Any] = {"after": after, "type": list(types)}
        while page := EventPage.model_validate_json(self._call("GET", _path(session_id, "events"), query)).events:
            yield from page
            query["after"] = page[-1].seq

    @overload
    def follow(self, session_id: str, after: int = ..., *, patience: float = ...) -> Iterator[Event]: ...
    @overload
    def follow(
        self, session_id: str, after: int = ..., *, live: Literal[True], patience: float = ...
    ) -> Iterator[Event | Live]: ...

    def follow(
        self, session_id: str, after: int = 0, *, live: bool = False, patience: float = 60
    ) -> Iterator[Event | Live]:
        """Each event once, as it happens, until the session is neither queued nor running.

        A broken connection is taken up again where it left off, for up to `patience` seconds.
        """
        deadline = time.monotonic() + patience
        while True:
            try:
                session = self.get(session_id)
                if session.status not in ACTIVE and after >= session.last_seq:
                    return
                working = session.status in ACTIVE
                for item in self._stream(session_id, after, live):
                    yield item
                    deadline = time.monotonic() + patience
                    if not isinstance(item, Live):
                        after = item.seq
                        if item.type == "status" and after > session.last_seq:
                            working = item.status in ACTIVE
                        if after >= session.last_seq and not working:
                            return
            except Unreachable:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def wait(self, session_id: str) -> Session:
        """The session, once it is neither queued nor running."""
        for _ in self.follow(session_id, self.get(session_id).last_seq):
            pass
        return self.get(session_id)

    def secrets(self) -> list[SecretInfo]:
        return SecretPage.model_validate_json(self._call("GET", "/secrets")).secrets

    def set_secret(
        self, name: str, value: str, *, host: str | None = None, exposed: bool = False, repo: str | None = None
    ) -> None:
        self._call(
            "PUT", f"/secrets/{_segment(name)}", body={"value": value, "host": host, "exposed": exposed, "repo": repo}
        )

    def remove_secret(self, name: str, *, repo: str | None = None) -> None:
        self._call("DELETE", f"/secrets/{_segment(name)}", {"repo": repo})

    def grants(self) -> list[Grant]:
        return GrantPage.model_validate_json(self._call("GET", "/grants")).grants

    def grant(self, host: str, *, repo: str | None = None) -> None:
        self._call("POST", "/grants", body={"host": host, "repo": repo})

    def revoke(self, host: str, *, repo: str | None = None, session: str | None = None) -> None:
        self._call("DELETE", "/grants", {"host": host, "repo": repo, "session": session})

    def environment(self, repo: str, *, base_branch: str | None = None) -> EnvironmentInfo:
        return EnvironmentInfo.model_validate_json(
            self._call("GET", "/environment", {"repo": repo, "base_branch": base_branch})
        )

    def set_repo_settings(self, repo: str, toml: str) -> None:
        self._call("PUT", "/environment/settings", body={"repo": repo, "toml": toml})

    def build_environment(
        self,
        repo: str,
        purpose: Literal["test", "rebuild"],
        *,
        base_branch: str | None = None,
        toml: str | None = None,
        show: Callable[[str], object] = len,
    ) -> BuildEnded:
        body = {"repo": repo, "base_branch": base_branch, "purpose": purpose, "toml": toml}
        with self._reaching(), self._http.stream("POST", "/environment/builds", json=storable(body)) as response:
            for sent in httpx2.EventSource(self._checked(response), max_event_size=None):
                if (item := json.loads(sent.data) if sent.data else {}).get("type") == "ended":
                    return BuildEnded.model_validate(item)
                show(item.get("text", ""))
        raise Unreachable(f"The server at {self.url} stopped answering before setup had ended.")

    def notes(self) -> list[Note]:
        return NotePage.model_validate_json(self._call("GET", "/notes")).notes

    def add_note(self, repo: str, text: str) -> None:
        self._call("POST", "/notes", body={"repo": repo, "text": text})

    def accept_note(self, note_id: str) -> None:
        self._call("POST", f"/notes/{_segment(note_id)}/accept")

    def remove_note(self, note_id: str) -> None:
        self._call("DELETE", f"/notes/{_segment(note_id)}")

    def usage(self, by: str = "model", month: str | None = None) -> SpendingPage:
        return SpendingPage.model_validate_json(self._call("GET", "/usage", {"by": by, "month": month}))

    def collect(self) -> Collected:
        return Collected.model_validate_json(self._call("POST", "/collect"))

    def _stream(self, session_id: str, after: int, live: bool) -> Iterator[Event | Live]:
        query = {"after": after, "live": live}
        with (
            self._reaching(),
            self._http.stream("GET", _path(session_id, "stream"), params=query, timeout=SILENCE_SECONDS) as response,
        ):
            for sent in httpx2.EventSource(self._checked(response), max_event_size=None):
                if sent.data:
                    yield (
                        Live.model_validate_json(sent.data) if sent.event == "live" else EVENT.validate_json(sent.data)
                    )

    def _session(self, method: str, path: str, body: dict[str, Any] | None = None) -> Session:
        return Session.model_validate_json(self._call(method, path, body=body))

    def _call(
        self, method: str, path: str, query: dict[str, Any] | None = None, body: dict[str, Any] | None = None
    ) -> bytes:
        with self._reaching():
            return self._checked(
                self._http.request(
                    method,
                    path,
                    params=query and {name: value for name, value in query.items() if value is not None},
                    json=storable(body),
                )
            ).content

    def _checked(self, response: httpx2.Response) -> httpx2.Response:
        if response.is_success:
            return response
        try:
            detail = Problem.model_validate_json(response.read()).detail
        except ValidationError:
            raise Unreachable(
                f"{self.url} answered with HTTP {response.status_code}, and not as Boatyard does."
            ) from None
        raise ERRORS.get(response.status_code, BoatyardError)(detail)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            raise Unreachable(f"The server at {self.url} does not answer ({str(error) or 'it timed out'}).") from None


def _require_room(contents: list[bytes]) -> None:
    if sum(map(len, contents)) > (most := MAX_BODY_BYTES * 3 // 4):
        raise TooLarge(f"Attachments and uncommitted changes may be at most {most >> 20} MB together.")


def _attached(attachments: Sequence[tuple[str, bytes]]) -> list[dict[str, str]]:
    return [{"name": name, "content": b64encode(data).decode()} for name, data in attachments]


def _path(*segments: str) -> str:
    return "/sessions/" + "/".join(map(_segment, segments))


def _segment(text: str) -> str:
    return quote(storable(text), safe="").replace(".", "%2E") or "%20"
