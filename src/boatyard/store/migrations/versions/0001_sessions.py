"""The first tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("is_admin", Boolean, nullable=False),
    )
    op.execute("INSERT INTO users VALUES ('admin', 'Administrator', TRUE)")
    op.create_table(
        "workspaces",
        Column("id", Text, primary_key=True),
        Column("owner_id", Text, ForeignKey("users.id"), nullable=False),
        *(Column(name, Text) for name in ("repo", "base_branch", "base_commit", "uncommitted_blob", "environment_id")),
        *(Column(name, Text, nullable=False) for name in ("branch", "provider")),
        Column("sandbox_status", Text, nullable=False, index=True),
        *(Column(name, Boolean, nullable=False) for name in ("published", "publishes", "is_pinned")),
    )
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        Column("owner_id", Text, ForeignKey("users.id"), nullable=False),
        Column("workspace_id", Text, ForeignKey("workspaces.id"), nullable=False, index=True),
        *(Column(name, Text, nullable=False) for name in ("title", "agent", "model", "status")),
        *(Column(name, Text) for name in ("reason", "turn_id", "parent_id", "checks", "limit_reached", "asks_for")),
        Column("root_id", Text, nullable=False, index=True),
        Column("place", Integer),
        Column("budget_usd", Float),
        Column("tokens_forgiven", BigInteger, nullable=False),
        Column("awaits_children", Boolean, nullable=False),
        *(Column(name, Integer, nullable=False) for name in ("last_seq", "epoch")),
        *(
            Column(f"{kind}_tokens", BigInteger, nullable=False)
            for kind in ("input", "output", "cache_read", "cache_write")
        ),
        Column("cost_usd", Float),
        *(Column(name, Float, nullable=False) for name in ("created_at", "updated_at", "lease_until")),
    )
    op.create_index("ix_sessions_status", "sessions", ["status", "turn_id"])
    op.create_index("ix_sessions_parent", "sessions", ["parent_id", "place"], unique=True)
    op.create_index("ix_sessions_created", "sessions", ["created_at", "id"])
    op.create_table(
        "events",
        Column("session_id", Text, ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("type", Text, nullable=False),
        Column("body", Text),
        Column("blob", Text),
    )
    op.create_table(
        "secrets",
        *(Column(name, Text, primary_key=True) for name in ("scope", "name")),
        Column("host", Text),
        Column("sealed", LargeBinary, nullable=False),
        Column("updated_at", Float, nullable=False),
    )
    op.create_table(
        "grants",
        *(Column(name, Text, primary_key=True) for name in ("scope", "host")),
        Column("granted_by", Text, nullable=False),
        Column("granted_at", Float, nullable=False),
    )
    op.create_table("repo_settings", Column("scope", Text, primary_key=True), Column("toml", Text, nullable=False))
    op.create_table(
        "environments",
        Column("id", Text, primary_key=True),
        Column("key", Text, nullable=False, index=True),
        *(Column(name, Text, nullable=False) for name in ("scope", "provider", "commit_id")),
        *(Column(name, JSON, nullable=False) for name in ("hosts", "warnings")),
        *(Column(name, Float, nullable=False) for name in ("built_at", "expires_at")),
    )
    op.create_table(
        "requests",
        Column("workspace_id", Text, ForeignKey("workspaces.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "spending",
        *(Column(name, Text, primary_key=True) for name in ("day", "session_id", "model")),
        *(Column(name, Text, nullable=False) for name in ("root_id", "owner_id")),
        *(
            Column(name, BigInteger, nullable=False)
            for name in ("calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        ),
        Column("cost_usd", Float),
    )
    op.create_table(
        "notes",
        Column("id", Text, primary_key=True),
        Column("scope", Text, nullable=False, index=True),
        Column("text", Text, nullable=False),
        Column("session_id", Text),
        Column("accepted_at", Float),
    )
    op.create_table(
        "retired_secrets",
        Column("id", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("scope", "name")),
        Column("sealed", LargeBinary, nullable=False),
    )
