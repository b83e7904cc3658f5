"""Statements for the hot path. They are built with SQLAlchemy and compiled once, and go straight to the driver."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.sql.compiler import SQLCompiler


def execute(sql: Connection, statement: ClauseElement, *rows: Mapping[str, Any]) -> Any:
    """Run it for each row of plain values, and give the first value that it returns."""
    compiled, cursor = _compiled(statement, sql.dialect), sql.connection.cursor()
    for row in rows:
        cursor.execute(compiled.string, [row[name] for name in compiled.positiontup] if compiled.positiontup else row)
    returned = cursor.fetchall() if cursor.description else ()
    return returned[0][0] if returned else None


@cache
def _compiled(statement: ClauseElement, dialect: Dialect) -> SQLCompiler:
    compiled = statement.compile(dialect=dialect)
    assert isinstance(compiled, SQLCompiler)
    return compiled
