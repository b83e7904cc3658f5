"""The guest's entry point, and the requests that it serves."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Awaitable
from pathlib import Path

from . import files, processes
from .checkout import Checkout
from .commands import Commands
from .journal import Entry, Journal
from .link import VERSION, Link, Message, Stream
from .watch import libc

PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36


class Guest:
    def __init__(self, state: Path, scratch: Path) -> None:
        self._journal = Journal()
        self._commands = Commands(scratch, state / "output")
        self._checkout = Checkout(state)

    async def handle(self, request: Message, stream: Stream) -> Message:
        if "epoch" in request and not self._journal.admit(request["session"], request["epoch"]):
            return {"kind": "fenced"}
        return await failure_as_result(self._serve(request, stream))

    async def _serve(self, request: Message, stream: Stream) -> Message:
        match request:
            case {"op": "hello"}:
                return {
                    "version": VERSION,
                    "jobs": self._commands.running_jobs(),
                    "busy": self._journal.owes_a_result(),
                }
            case {"op": "act", "session": session, "action": action, "call": call}:
                entry = self._journal.once(session, action, lambda e: failure_as_result(self._act(call, session, e)))
                return {**await entry.follow(stream), "changed": self._checkout.changed()}
            case {"op": "halt", "session": session, "action": action}:
                return {**await self._journal.halt(session, action), "changed": self._checkout.changed()}
            case {"op": op, "args": args}:
                # git is never cut off half way: if the worker goes away, its successor waits here for the lock.
                return await asyncio.shield(self._serve_git(op, args, stream))
        raise ValueError("The guest does not know this request.")

    async def _serve_git(self, op: str, args: Message, stream: Stream) -> Message:
        async with self._checkout.lock:
            match op:
                case "receive":
                    return await self._checkout.receive(stream, **args)
                case "restore":
                    return await self._checkout.restore(**args)
                case "capture":
                    return await self._checkout.capture(stream, **args)
                case "commit":
                    from .commit import commit

                    return await commit(self._checkout, self._commands, **args)
        raise ValueError(f"The guest does not know the request {op}.")

    async def _act(self, call: Message, session: str, entry: Entry) -> Message:
        match call:
            case {"do": "run", "command": source, "timeout": timeout}:
                return await self._commands.run(source, session, timeout, entry.halted, entry.show)
            case {"do": "start_job", "command": source}:
                return self._commands.start_job(source, session)
            case {"do": "list_jobs"}:
                return self._commands.list_jobs()
            case {"do": "read_job", "job": job, "stop": stop, "wait": wait}:
                return await self._commands.read_job(job, stop=stop, wait=wait, halted=entry.halted)
            case {"do": "read", "path": path, "offset": offset, "limit": limit}:
                return await asyncio.to_thread(files.read, resolve(path), offset, limit)
            case {"do": "search", "path": path, "glob": glob, "pattern": pattern, "around": around}:
                from .search import search

                return await search(self._commands, resolve(path), glob, pattern, around, entry.halted)
            case {"do": "write", "path": path, "content": content}:
                return files.write(resolve(path), content)
            case {"do": "edit", "path": path, "old": old, "new": new, "replace_all": replace_all}:
                from .edit import edit

                return await asyncio.to_thread(edit, resolve(path), old, new, replace_all)
        raise ValueError("The guest does not know this action.")


async def failure_as_result(work: Awaitable[Message]) -> Message:
    try:
        return await work
    except OSError as error:
        message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
    except ValueError as error:
        message = str(error)
    except Exception as error:  # noqa: BLE001 - a bug here must not leave the worker waiting for ever
        message = f"The sandbox failed unexpectedly: {error!r}"
    return {"kind": "error", "message": message}


def resolve(name: str) -> Path:
    """A path as the model wrote it. /workspace means the working directory even where that is somewhere else."""
    path = Path(os.path.expanduser(name))
    return path.relative_to("/workspace") if path.is_relative_to("/workspace") else path


async def serve(listener: socket.socket, state: Path, scratch: Path) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGCHLD, processes.reap)
    if os.getpid() != 1:  # as a sandbox's init we handle no signal, so nothing inside can end us
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        loop.add_signal_handler(signal.SIGTERM, stopping.set)
    guest = Guest(state, scratch)
    await loop.create_unix_server(lambda: Link(guest.handle, dialled=False), sock=listener)
    await stopping.wait()
    await processes.terminate(lambda: processes.family(os.getpid()))


def main() -> None:
    """Arguments: a folder that lasts, a folder that need not, a listening socket, and descriptors to hold open."""
    state, scratch, *descriptors = sys.argv[1:]
    for descriptor in descriptors:
        os.set_inheritable(int(descriptor), False)
    libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands run as our user, but cannot trace us or borrow our descriptors
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    asyncio.run(serve(socket.socket(fileno=int(descriptors[0])), Path(state), Path(scratch)))
