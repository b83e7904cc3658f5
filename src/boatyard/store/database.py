"""The database, used from async code through threads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from sqlite3 import Connection as SqliteConnection
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event

from boatyard.errors import Invalid

T = TypeVar("T")


class Database:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self.engine = create_engine(URL.create("sqlite", database=str(path)), max_overflow=-1, hide_parameters=True)
        event.listen(self.engine, "connect", _configure)
        # SQLite has one writer at a time. Waiting our turn here is quicker than sleeping in its busy handler.
        self._writer = ThreadPoolExecutor(1, "database")
        self._writing = self.engine.connect()
        self._migrate()

    def write(self, work: Callable[[Connection], T], then: Callable[[], object] | None = None) -> asyncio.Future[T]:
        """Do `work` in one durable transaction, even if the caller is cancelled meanwhile.

        After a commit, `then` is called on the event loop: in the order of commits, and before the caller resumes.
        """
        loop = asyncio.get_running_loop()

        def transact() -> T:
            with self._writing.begin():
                self._writing.exec_driver_sql("BEGIN IMMEDIATE")
                result = work(self._writing)
            if then:
                loop.call_soon_threadsafe(then)
            return result

        return asyncio.shield(loop.run_in_executor(self._writer, transact))

    async def read(self, work: Callable[[Connection], T]) -> T:
        def query() -> T:
            with self.engine.connect() as connection:
                return work(connection)

        return await asyncio.to_thread(query)

    async def settle(self) -> None:
        """Wait for every write that has begun."""
        await asyncio.get_running_loop().run_in_executor(self._writer, int)

    def close(self) -> None:
        self._writer.shutdown()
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
            self.close()
            raise Invalid(f"The data folder comes from a newer Boatyard; upgrade this one. ({error})") from None


def _configure(connection: SqliteConnection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    # FULL, because a commit lost with the power could be the one that says a command has started.
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
