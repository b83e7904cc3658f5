#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "deepagents==0.7.32",
#   "langchain==1.7.1",
#   "langchain-core==1.9.8",
#   "langchain-openai==1.8.11",
#   "langgraph==1.3.6",
#   "langgraph-checkpoint==4.4.2",
#   "langgraph-checkpoint-sqlite==3.2.0",
#   "openai==3.77.0",
# ]
# ///
"""deepagents with LocalShellBackend and the SQLite checkpointer, durability="sync", in one asyncio process.

Usage: drive_deepagents.py http://127.0.0.1:PORT/v1
"""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing

import benchlib


async def worker(model_url, state):
    from deepagents import create_deep_agent
    from deepagents.backends import LocalShellBackend
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    # The large window keeps summarisation from firing, like OpenHands without a condenser.
    model = ChatOpenAI(
        model="scripted",
        base_url=model_url,
        api_key="unused",
        use_responses_api=False,
        profile={"max_input_tokens": 10_000_000},
    )

    async def run(saver, sid, prompt, workdir):
        try:  # one graph per session, because the backend holds the working directory
            backend = LocalShellBackend(root_dir=workdir, inherit_env=True)
            agent = create_deep_agent(model=model, backend=backend, checkpointer=saver)
            start = {"messages": [{"role": "user", "content": prompt}]} if prompt else None  # None resumes
            await agent.ainvoke(start, {"configurable": {"thread_id": sid}}, durability="sync")
            benchlib.report(sid, "finished")
        except Exception as error:
            print(repr(error), file=sys.stderr, flush=True)
            benchlib.report(sid, repr(error))

    async with AsyncSqliteSaver.from_conn_string(f"{state}/checkpoints.db") as saver, asyncio.TaskGroup() as tasks:
        await saver.setup()
        lines = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
        benchlib.report("ready", "ready")
        async for line in lines:
            tasks.create_task(run(saver, **json.loads(line)))


class DeepAgents(benchlib.LibraryPeer):
    packages = ("deepagents", "langchain", "langchain-openai", "langgraph", "langgraph-checkpoint-sqlite", "openai")
    env = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def resume(self, sid, workdir):
        self.submit(sid, None, workdir)
        return True

    def stored_bytes(self):
        """Database pages, so that the reusable write-ahead log is not counted."""
        with closing(sqlite3.connect(f"file:{self.state}/checkpoints.db?mode=ro", uri=True)) as db:
            return db.execute("pragma page_count").fetchone()[0] * db.execute("pragma page_size").fetchone()[0]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        asyncio.run(worker(*sys.argv[2:]))
    else:
        benchlib.main(DeepAgents)
