#!/usr/bin/env python3
"""Scripted OpenAI-compatible model server (standard library only, 127.0.0.1 only).

A session is any conversation whose prompt contains

    [[script sid=NAME n=50 kind=echo|2kb|crash hold=0,50]]

Request K (K = 0..n) carries the result of tool call K. It is answered with shell
call K+1, or with the final answer when K == n. K is read from the last tool-call
id in the request, so a harness that restarts gets the step its history implies.
Replies to the steps in `hold` wait for /release, so a driver can sample CPU and
memory at an exact step. Overhead of step K = arrive[K] - reply[K-1]: the tool,
persistence and the building and sending of the next request; no model time.

    POST /v1/chat/completions      streaming or not
    GET  /log?sid=S                one record per request, CLOCK_MONOTONIC seconds
    GET  /wait?sid=S&k=K&timeout=T returns once request K has arrived
    GET  /release?sid=S&k=K        lets a held reply go
"""

import argparse
import asyncio
import json
import re
import socket
import time
from collections import defaultdict
from urllib.parse import parse_qsl, urlsplit

SCRIPT = re.compile(rb"\[\[script ([^\]]*)\]\]")
SHELL_TOOLS = ("terminal", "execute", "bash", "shell", "execute_bash", "run_command", "exec")
SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # how mini-swe-agent ends a run
COMMANDS = {
    "echo": "echo step-{k}",
    "2kb": "echo step-{k}; seq -f '{k:04d} %058g' 32",  # 32 lines of 64 bytes
    "crash": "echo s >> started; sleep 3; echo x >> counter; echo out-$((40+2))",
}
log = defaultdict(list)
arrived = defaultdict(asyncio.Event)
released = defaultdict(asyncio.Event)


def shell_call(tools, call_id, command):
    functions = {t["function"]["name"]: t["function"] for t in tools}
    name = next(n for n in SHELL_TOOLS if n in functions)
    schema = functions[name]["parameters"]
    args = {next(a for a in ("command", "cmd", "script") if a in schema["properties"]): command}
    for extra in set(schema.get("required", ())) - set(args):
        args[extra] = "LOW" if extra == "security_risk" else "scripted"
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def play(body, request, arrive):
    """Return (assistant message, log record)."""
    found, tools = SCRIPT.search(body), request.get("tools")
    if not found or not tools or request.get("tool_choice") == "none":  # titles, summaries: logged under "side"
        record = {"arrive": arrive, "bytes": len(body)}
        log["side"].append(record)
        return {"role": "assistant", "content": "ok"}, record
    script = dict(p.split("=") for p in found[1].decode().split())
    sid, n, kind = script["sid"], int(script["n"]), script.get("kind", "echo")
    messages = request["messages"]
    last = next((m for m in reversed(messages) if m["role"] == "tool"), None)
    k = int(last["tool_call_id"].rsplit("_", 1)[1]) if last else 0
    result = json.dumps(last["content"]) if last else ""
    expected = "out-42" if kind == "crash" else f"step-{k}"
    record = {
        "k": k,
        "arrive": arrive,
        "bytes": len(body),
        "messages": len(messages),
        "stream": bool(request.get("stream")),
        "ok": k == 0 or expected in result,
        "result_bytes": len(result),
        "result": result[:300],
    }
    log[sid].append(record)
    arrived[sid, k].set()
    if str(k) in script.get("hold", "").split(","):
        await released[sid, k].wait()
    if k < n:
        return shell_call(tools, f"call_{sid}_{k + 1}", COMMANDS[kind].format(k=k + 1)), record
    if SUBMIT.encode() in body:
        return shell_call(tools, f"call_{sid}_{k + 1}", f"echo {SUBMIT}"), record
    return {"role": "assistant", "content": "All done."}, record


async def complete(body, arrive):
    request = json.loads(body)
    message, record = await play(body, request, arrive)
    finish = "tool_calls" if "tool_calls" in message else "stop"
    base = {"id": f"chatcmpl-{time.monotonic_ns()}", "created": int(time.time()), "model": request["model"]}
    usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10, "total_tokens": len(body) // 4 + 10}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        reply = {**base, "object": "chat.completion", "choices": [choice], "usage": usage}
        return "application/json", json.dumps(reply), record
    for index, call in enumerate(message.get("tool_calls", ())):
        call["index"] = index
    chunks = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps({**base, "object": "chat.completion.chunk", **c}) for c in chunks] + ["[DONE]"]
    return "text/event-stream", "".join(f"data: {e}\n\n" for e in events), record


async def control(path, query):
    key = query.get("sid"), int(query.get("k", 0))
    if path == "/log":
        return log[key[0]]
    if path == "/release":
        released[key].set()
        return True
    try:
        await asyncio.wait_for(arrived[key].wait(), float(query.get("timeout", 60)))
    except TimeoutError:
        return False
    return True


async def read_body(reader, headers):
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    parts = []
    while size := int(await reader.readline(), 16):
        parts.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(parts)


async def connection(reader, writer):
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        while True:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
            headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
            body = await read_body(reader, headers)
            arrive = time.monotonic()
            url = urlsplit(first.split()[1])
            status, kind, record = "200 OK", "application/json", {}
            if url.path.endswith("/chat/completions"):
                kind, text, record = await complete(body, arrive)
            elif url.path in ("/log", "/wait", "/release"):
                text = json.dumps(await control(url.path, dict(parse_qsl(url.query))))
            else:
                status, text = "404 Not Found", '{"error": {"message": "not found"}}'
            record["reply"] = time.monotonic()
            writer.write(
                f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
            )
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=0)
    server = await asyncio.start_server(connection, "127.0.0.1", parser.parse_args().port, limit=1 << 22)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
