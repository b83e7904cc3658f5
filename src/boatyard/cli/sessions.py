"""The commands that look at sessions, or put them away."""

import sys
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal

import typer

from boatyard.api import Session
from boatyard.cli.checkout import Checkout
from boatyard.cli.connection import connect, identify
from boatyard.cli.text import count, printable, tell
from boatyard.cli.transcript import Page, describe_usage
from boatyard.client import Client
from boatyard.errors import Invalid
from boatyard.events.types import AgentMessage, Committed
from boatyard.repos.source import is_url
from boatyard.settings import Settings


def _open(reference: str) -> tuple[Client, Session]:
    client = connect(Settings.load())
    return client, client.get(identify(client, reference))


def list_(*, archived: bool, limit: int, as_json: bool) -> None:
    sessions = list(islice(connect(Settings.load()).sessions(["archived"] if archived else []), limit))
    if as_json:
        sys.stdout.writelines(f"{session.model_dump_json()}\n" for session in sessions)
    elif not sessions:
        tell(
            "There are no archived sessions."
            if archived
            else 'There are no sessions; start one with `boatyard run "TASK"`.'
        )
    else:
        rows = [("SESSION", "STATUS", "UPDATED", "REPOSITORY", "TASK")]
        rows += [(s.id, _status(s), _ago(s.updated_at), Path(s.repo or "-").name[:24], s.title[:60]) for s in sessions]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print(printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))


def show(reference: str, *, as_json: bool) -> None:
    client, session = _open(reference)
    if as_json:
        print(session.model_dump_json())
        return
    page = Page()
    page.line(session.title, "bold")
    for label, value in {
        "session": session.id,
        "status": _status(session) + (f": {session.reason}" if session.reason else ""),
        "sandbox": session.sandbox_status,
        "repository": session.repo and session.repo + (f" ({session.base_branch})" if session.base_branch else ""),
        "branch": session.branch,
        "model": session.model,
        "usage": session.usage.input_tokens and describe_usage(session.usage),
    }.items():
        if value:
            page.line(f"{label:12}{value}")
    latest = {type(event): event for event in client.events(session.id, types=["agent_message", "committed"])}
    if isinstance(reply := latest.get(AgentMessage), AgentMessage) and reply.text:
        page.line(f"\n{reply.text}")
    if isinstance(committed := latest.get(Committed), Committed):
        page.line()
        page.work(committed)


def change(reference: str, verb: Literal["stop", "pause", "archive"], *, as_json: bool) -> None:
    client, session = _open(reference)
    session = client.wait(getattr(client, verb)(session.id).id)
    print(session.model_dump_json() if as_json else f"Session {session.id} is {session.status}.")


def delete(reference: str, *, confirmed: bool) -> None:
    client, session = _open(reference)
    kept = (
        f"Only the branch {session.branch} will remain."
        if session.branch
        else "It has no branch, so none of its work will remain."
    )
    if not confirmed and not sys.stdin.isatty():
        raise Invalid(f"Pass --yes to delete session {session.id}. {kept}")
    if confirmed or typer.confirm(printable(f"Delete {session.id} ({session.title})? {kept}")):
        client.delete(session.id)
        print(f"Session {session.id} is deleted.")


def diff(reference: str, *, held_back: bool) -> None:
    client, session = _open(reference)
    patch = client.diff(session.id, held_back=held_back)
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
    elif patch:
        Page().patch(patch.decode(errors="replace"))


def apply(reference: str, *, held_back: bool) -> None:
    if not (checkout := Checkout.around(Path.cwd())):
        raise Invalid("This folder is not in a git checkout; go to the one that should get the work.")
    client, session = _open(reference)
    elsewhere = session.repo and not is_url(session.repo) and Path(session.repo) != checkout.top.resolve()
    if reference == "last" and elsewhere:
        raise Invalid(
            f"The last session worked on {session.repo}, not on this checkout; name the session that you mean."
        )
    if not (patch := client.diff(session.id, held_back=held_back)):
        tell(f"Session {session.id} has changed nothing.")
        return
    if checkout.has(patch):
        tell(f"This checkout already has the work of session {session.id}.")
        return
    # The checkout may have had an earlier turn's work applied, and then needs only the rest.
    commits = [event.commit for event in client.events(session.id, types=["committed"]) if isinstance(event, Committed)]
    applied = (commit for commit in reversed(commits) if commit and checkout.has(client.diff(session.id, until=commit)))
    if since := next(applied, None):
        patch = client.diff(session.id, since=since, held_back=held_back)
    print(f"Changed {count(checkout.apply(patch), 'file')} in {printable(str(checkout.top))}. Nothing is staged.")


def _status(session: Session) -> str:
    return f"queued #{session.queue_position}" if session.queue_position else session.status


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
