"""Queries on built environments, and on the settings that the server holds for a repository."""

import time
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from boatyard.store.schema import environments, repo_settings, workspaces


@dataclass(frozen=True)
class Environment:
    id: str
    key: str
    scope: str
    provider: str
    commit_id: str
    hosts: list[str]
    warnings: list[str]
    built_at: float
    expires_at: float


_SETTINGS = select(repo_settings.c.toml).filter_by(scope=bindparam("scope"))


def settings_of(sql: Connection, scope: str) -> str:
    return sql.scalar(_SETTINGS, {"scope": scope}) or ""


def store_settings(sql: Connection, scope: str, toml: str) -> None:
    sql.execute(delete(repo_settings).filter_by(scope=scope))
    if toml.strip():
        sql.execute(insert(repo_settings).values(scope=scope, toml=toml))


def fresh(sql: Connection, key: str) -> Environment | None:
    row = sql.execute(select(environments).filter_by(key=key).where(environments.c.expires_at > time.time())).first()
    return Environment(*row) if row else None


def add(sql: Connection, environment: Environment) -> None:
    """It replaces any other with its key."""
    sql.execute(update(environments).filter_by(key=environment.key).values(expires_at=time.time()))
    sql.execute(insert(environments), asdict(environment))


def in_use(sql: Connection, expired_before: float) -> set[str]:
    """Those that a new session could get, or that a sandbox's files rest on. The rest are forgotten."""
    under_sandboxes = select(workspaces.c.environment_id).where(
        workspaces.c.sandbox_status != "none", workspaces.c.environment_id.is_not(None)
    )
    unused = environments.c.expires_at < expired_before, environments.c.id.not_in(under_sandboxes)
    sql.execute(delete(environments).where(*unused))
    return set(sql.scalars(select(environments.c.id)))
