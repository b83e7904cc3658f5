"""Statements for the hot path. They are built with SQLAlchemy and compiled once, and go straight to the driver."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Table, Update, bindparam, update
from sqlalchemy.sql.compiler import SQLCompiler


def execute(sql: Connection, statement: ClauseElement, *rows: Mapping[str, Any]) -> Any:
    """Run it for each row of plain values, and give the first value that it returns."""
    compiled, cursor = _compiled(statement, sql.dialect), sql.connection.cursor()
    for row in rows:
        cursor.execute(compiled.string, [row[name] for name in compiled.positiontup] if compiled.positiontup else row)
    returned = cursor.fetchall() if cursor.description else ()
    return returned[0][0] if returned else None


def change(sql: Connection, table: Table, row_id: str, **values: Any) -> None:
    execute(sql, _update(table, tuple(values)), {"row_id": row_id, **values})


@cache
def _update(table: Table, columns: tuple[str, ...]) -> Update:
    return update(table).where(table.c.id == bindparam("row_id")).values({name: bindparam(name) for name in columns})


@cache
def _compiled(statement: ClauseElement, dialect: Dialect) -> SQLCompiler:
    compiled = statement.compile(dialect=dialect)
    assert isinstance(compiled, SQLCompiler)
    return compiled
