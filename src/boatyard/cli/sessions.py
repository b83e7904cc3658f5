"""The commands that look at sessions, or put them away."""

import sys
from itertools import islice
from pathlib import Path
from typing import Literal

import typer

from boatyard.api import Session
from boatyard.cli.connection import connect, open_session
from boatyard.cli.text import ago, printable, table, tell
from boatyard.cli.transcript import Page, describe_usage
from boatyard.errors import BoatyardError, Invalid
from boatyard.events.types import AgentMessage, Committed
from boatyard.settings import Settings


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
        rows += [(s.id, _status(s), ago(s.updated_at), Path(s.repo or "-").name[:24], s.title[:60]) for s in sessions]
        table(rows)


def show(reference: str, *, as_json: bool) -> None:
    client, session = open_session(reference)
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
        "usage": describe_usage(session.usage) if session.usage.input_tokens else None,
    }.items():
        page.field(label, value)
    latest = {type(event): event for event in client.events(session.id, types=["agent_message", "committed"])}
    if isinstance(reply := latest.get(AgentMessage), AgentMessage) and reply.text:
        page.line(f"\n{reply.text}")
    if isinstance(committed := latest.get(Committed), Committed):
        page.line()
        page.work(committed)


def change(reference: str, verb: Literal["stop", "pause", "archive"], *, as_json: bool) -> None:
    client, session = open_session(reference)
    session = client.wait(getattr(client, verb)(session.id).id)
    print(session.model_dump_json() if as_json else f"Session {session.id} is {session.status}.")
    if session.status == "failed":
        raise BoatyardError(session.reason or "The session failed.")


def delete(reference: str, *, confirmed: bool) -> None:
    client, session = open_session(reference)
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


def _status(session: Session) -> str:
    return f"queued #{session.queue_position}" if session.queue_position else session.status
