"""The database, used from async code through threads."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from sqlite3 import Connection as SqliteConnection
from threading import Thread
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event

from boatyard.errors import Invalid

T = TypeVar("T")
MOST_IN_ONE_COMMIT = 64


@dataclass
class Write:
    work: Callable[[Connection], Any]
    then: Callable[[], object] | None
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self.engine = create_engine(URL.create("sqlite", database=str(path)), max_overflow=-1, hide_parameters=True)
        event.listen(self.engine, "connect", _configure)
        self._writing = self.engine.connect()
        self._migrate()
        # SQLite has one writer at a time. Waiting our turn here is quicker than sleeping in its busy handler.
        self._writes: SimpleQueue[Write | None] = SimpleQueue()
        self._writer = Thread(target=self._keep_writing, name="database", daemon=True)
        self._writer.start()

    def write(self, work: Callable[[Connection], T], then: Callable[[], object] | None = None) -> asyncio.Future[T]:
        """Do `work` durably, wholly or not at all, even if the caller is cancelled meanwhile.

        After its commit, `then` is called on the event loop: in the order of writes, and before the caller resumes.
        """
        self._writes.put(write := Write(work, then, asyncio.get_running_loop().create_future()))
        return write.future

    async def read(self, work: Callable[[Connection], T]) -> T:
        def query() -> T:
            with self.engine.connect() as connection:
                return work(connection)

        return await asyncio.to_thread(query)

    async def settle(self) -> None:
        """Wait for every write that has begun."""
        await asyncio.gather(self.write(lambda _: None), return_exceptions=True)

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._disconnect()

    def _keep_writing(self) -> None:
        """Writes that queued up during one commit share the next, and so its wait for the disk."""
        while True:
            taken = [self._writes.get()]
            while not self._writes.empty() and len(taken) < MOST_IN_ONE_COMMIT:
                taken.append(self._writes.get())
            if writes := list(filter(None, taken)):
                self._commit(writes)
                writes[0].future.get_loop().call_soon_threadsafe(_announce, writes)
            if len(writes) < len(taken):
                return

    def _commit(self, writes: list[Write]) -> None:
        driver = self._writing.connection.driver_connection
        assert isinstance(driver, SqliteConnection)
        try:
            with self._writing.begin():
                driver.execute("BEGIN IMMEDIATE")
                for write in writes:
                    driver.execute("SAVEPOINT write")
                    try:
                        write.result = write.work(self._writing)
                    except Exception as error:
                        if not driver.in_transaction:  # SQLite has given up on all of them, as on a full disk
                            raise
                        write.error = error
                        driver.execute("ROLLBACK TO write")
                    driver.execute("RELEASE write")
        except Exception as error:  # noqa: BLE001 - each caller gets it
            for write in writes:
                write.error = error

    def _disconnect(self) -> None:
        self._writing.close()
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config(attributes={"connection": self._writing})
        config.set_main_option("script_location", "boatyard.store:migrations")
        try:
            with self._writing.begin():
                self._writing.exec_driver_sql("BEGIN IMMEDIATE")
                command.upgrade(config, "head")
        except CommandError as error:
            self._disconnect()
            raise Invalid(f"The data folder comes from a newer Boatyard; upgrade this one. ({error})") from None


def _announce(writes: list[Write]) -> None:
    for write in writes:
        if write.then and not write.error:
            write.future.get_loop().call_soon(write.then)
        if write.future.cancelled():
            continue
        if write.error:
            write.future.set_exception(write.error)
        else:
            write.future.set_result(write.result)


def _configure(connection: SqliteConnection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    # FULL, because a commit lost with the power could be the one that says a command has started.
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
