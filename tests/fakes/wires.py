"""Each provider's protocol: what it demands of a request, and how it streams a reply."""

import hashlib
import json
import re
from base64 import b64encode
from dataclasses import dataclass, field
from uuid import uuid4

KEY = "the-right-key"
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 800, 100


class Refused(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


@dataclass
class Seen:
    """A request in no provider's terms: `items` are pairs such as ("user", text) and ("result", text), in order."""

    body: dict
    items: list = field(default_factory=list)

    def all(self, kind):
        return [value for name, value in self.items if name == kind]

    @property
    def kinds(self):
        return [name for name, _ in self.items]


def require(condition, message, status=400):
    if not condition:
        raise Refused(message, status)


def signature(thinking):
    return b64encode(hashlib.sha256(thinking.encode()).digest()[:30], b"AB").decode()


def check(wire, path, headers, raw):
    require(
        headers.get("Authorization") == f"Bearer {KEY}" or headers.get(wire.key_header) == KEY,
        "Incorrect API key provided",
        401,
    )
    body = json.loads(raw.decode())
    require("\\u0000" not in json.dumps(body).replace("\\\\", ""), "NUL in the request")
    require(not re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)), "unpaired surrogate")
    require("no-such" not in body.get("model", path), "The model does not exist", 404)
    seen, pairing = Seen(body), Pairing()
    for kind, value, *call_id in wire.read(body):
        pairing.add(kind, *call_id)
        require(kind in ("image", "thinking") or str(value).strip(), f"blank {kind}")
        if kind == "call":
            require(re.fullmatch(r"[\w-]{1,64}", value[0], re.ASCII), "bad tool name")
            require(isinstance(value[1], dict), "arguments are not an object")
        seen.items.append((kind, value))
    pairing.add("user")
    require(seen.kinds[-1] in ("user", "result", "image"), "the conversation must end with the user")
    return seen


class Pairing:
    """Every call gets one result, before anything else is said."""

    def __init__(self):
        self.open, self.used, self.answering = [], set(), False

    def add(self, kind, call_id=None):
        if kind == "call":
            require(call_id not in self.used and not (self.answering and self.open), "duplicate or misplaced call")
            self.used.add(call_id)
            self.open.append(call_id)
        elif kind == "result":
            require(call_id in self.open, "a result answers no call")
            self.open.remove(call_id)
        elif kind == "user":
            require(not self.open, "a call has no result")
        self.answering = kind == "result"


def calls_of(say, prefix):
    for tool, arguments in say.calls:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield say.call_id or f"{prefix}_{uuid4().hex}", tool, text


def halves(text):
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


def frame(data, named=False):
    return (f"event: {data['type']}\n" if named else "") + f"data: {json.dumps(data)}\n\n"


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        raise Refused("arguments are not JSON") from None


class Chat:
    key_header = "api-key"

    def error(self, failure):
        return {"error": {"message": failure.message, "type": failure.code or "error", "code": failure.code}}

    def read(self, body):
        require(body["stream"] and body["stream_options"] == {"include_usage": True}, "usage was not asked for")
        for tool in body.get("tools", ()):
            require(
                tool["type"] == "function" and set(tool["function"]) == {"name", "description", "parameters"},
                "bad tool",
            )
        for message in body["messages"]:
            role, content = message["role"], message["content"]
            if role == "tool":
                require(isinstance(content, str), "images are allowed only in user messages")
                yield "result", content, message["tool_call_id"]
            elif role == "assistant":
                require(content is not None or message.get("tool_calls"), "an assistant message is empty")
                if "reasoning_content" in message:
                    yield "thinking", message["reasoning_content"]
                if content is not None:
                    yield "assistant", content
                for call in message.get("tool_calls", ()):
                    require(set(call) == {"id", "type", "function"} and len(call["id"]) <= 40, "bad tool call")
                    yield "call", (call["function"]["name"], parsed(call["function"]["arguments"])), call["id"]
            elif isinstance(content, list):
                yield from ((role, part["text"]) for part in content if part["type"] == "text")
                yield from (
                    ("image", part["image_url"]["url"].partition("base64,")[2])
                    for part in content
                    if "image_url" in part
                )
            else:
                yield role, content

    def stream(self, say, seen):
        def chunk(delta, finish=None):
            return frame({"id": "chatcmpl-1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"reasoning_content": piece}) for piece in halves(say.thinking))
        yield from (chunk({"content": piece}) for piece in halves(say.text))
        for index, (call_id, tool, arguments) in enumerate(calls_of(say, "call")):
            yield chunk(
                {"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": {"name": tool}}]}
            )
            yield from (
                chunk({"tool_calls": [{"index": index, "function": {"arguments": p}}]}) for p in halves(arguments)
            )
        yield chunk({}, "length" if say.cut_off else "tool_calls" if say.calls else "stop")
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        yield frame({"choices": [], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}})
        yield "data: [DONE]\n\n"


class Anthropic:
    key_header = "x-api-key"

    def error(self, failure):
        return {"type": "error", "error": {"type": failure.code or "invalid_request_error", "message": failure.message}}

    def read(self, body):
        require(body["max_tokens"] > 0, "max_tokens is required")
        require(json.dumps(body).count('"cache_control"') <= 4, "too many cache breakpoints")
        require(body["messages"][0]["role"] == "user", "the first message must be the user's")
        yield from (("system", block["text"]) for block in body["system"])
        for message in body["messages"]:
            require(message["content"], "a message is empty")
            for block in message["content"]:
                if block["type"] == "image":
                    yield "image", block["source"]["data"]
                    continue
                if block["type"] == "thinking":
                    require(
                        block["signature"] == signature(block["thinking"]), "Invalid `signature` in `thinking` block"
                    )
                    yield "thinking", block["thinking"]
                elif block["type"] == "tool_use":
                    require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "bad tool_use id")
                    yield "call", (block["name"], block["input"]), block["id"]
                elif block["type"] == "tool_result":
                    inner = block["content"]
                    inner = [{"type": "text", "text": inner}] if isinstance(inner, str) else inner
                    yield "result", "".join(part.get("text", "") for part in inner), block["tool_use_id"]
                    yield from (("image", part["source"]["data"]) for part in inner if part["type"] == "image")
                else:
                    yield message["role"], block["text"]

    def stream(self, say, seen):
        cached = CACHED_TOKENS if "cache_control" in json.dumps(seen.body) else 0
        usage = {"input_tokens": INPUT_TOKENS - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": seen.body["model"], "content": []}
        events = [{"type": "message_start", "message": {**message, "usage": usage}}]
        blocks = []
        if say.thinking:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(say.thinking)]
            deltas.append({"type": "signature_delta", "signature": signature(say.thinking)})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if say.text:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in halves(say.text)]))
        for call_id, tool, arguments in calls_of(say, "toolu"):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in halves(arguments)]
            blocks.append(({"type": "tool_use", "id": call_id, "name": tool, "input": {}}, deltas))
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        reason = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
        events.append(
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}
        )
        events.append({"type": "message_stop"})
        return (frame(event, named=True) for event in events)


class Responses:
    key_header, error = Chat.key_header, Chat.error

    def read(self, body):
        if "instructions" in body:
            yield "system", body["instructions"]
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "reasoning":
                thinking = "".join(part["text"] for part in item["summary"])
                require(item["encrypted_content"] == signature(thinking), "The encrypted content could not be verified")
                yield "thinking", thinking
            elif kind == "function_call":
                require(item.get("id", "fc").startswith("fc"), "bad function call id")
                yield "call", (item["name"], parsed(item["arguments"])), item["call_id"]
            else:
                content = item["output" if kind == "function_call_output" else "content"]
                parts = [{"text": content}] if isinstance(content, str) else content
                text = "".join(part.get("text", "") for part in parts)
                yield (
                    ("result", text, item["call_id"])
                    if "call_id" in item
                    else (item["role"].replace("developer", "system"), text)
                )
                yield from (
                    ("image", part["image_url"].partition("base64,")[2]) for part in parts if "image_url" in part
                )

    def stream(self, say, seen):
        items = []
        if say.thinking:
            start = {"type": "reasoning", "id": f"rs_{uuid4().hex}", "summary": []}
            summary = {"type": "summary_text", "text": say.thinking}
            inner = [
                {"type": "response.reasoning_summary_part.added", "summary_index": 0, "part": {**summary, "text": ""}}
            ]
            inner += [
                {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": p}
                for p in halves(say.thinking)
            ]
            items.append((start, inner, {"summary": [summary], "encrypted_content": signature(say.thinking)}))
        if say.text:
            start = {
                "type": "message",
                "id": f"msg_{uuid4().hex}",
                "role": "assistant",
                "status": "in_progress",
                "content": [],
            }
            inner = [
                {"type": "response.output_text.delta", "content_index": 0, "delta": p, "logprobs": []}
                for p in halves(say.text)
            ]
            items.append(
                (
                    start,
                    inner,
                    {"status": "completed", "content": [{"type": "output_text", "text": say.text, "annotations": []}]},
                )
            )
        for call_id, tool, arguments in calls_of(say, "call"):
            start = {
                "type": "function_call",
                "id": f"fc_{uuid4().hex}",
                "call_id": call_id,
                "name": tool,
                "arguments": "",
            }
            inner = [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in halves(arguments)]
            items.append((start, inner, {"arguments": arguments}))

        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": seen.body["model"], "output": []}
        events = [{"type": "response.created", "response": {**response, "status": "in_progress"}}]
        for index, (start, inner, end) in enumerate(items):
            events.append({"type": "response.output_item.added", "output_index": index, "item": start})
            events += [{**event, "output_index": index, "item_id": start["id"]} for event in inner]
            events.append({"type": "response.output_item.done", "output_index": index, "item": start | end})
        response |= {
            "status": "incomplete" if say.cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut_off else None,
            "output": [start | end for start, _, end in items],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }
        events.append({"type": f"response.{response['status']}", "response": response})
        return (frame({**event, "sequence_number": n}, named=True) for n, event in enumerate(events))


class Gemini:
    key_header = "x-goog-api-key"

    def error(self, failure):
        return {
            "error": {"code": failure.status, "message": failure.message, "status": failure.code or "INVALID_ARGUMENT"}
        }

    def read(self, body):
        yield from (("system", part["text"]) for part in body["systemInstruction"]["parts"])
        for message in body["contents"]:
            for part in message["parts"]:
                if call := part.get("functionCall"):
                    yield "call", (call["name"], call["args"]), call["id"]
                elif result := part.get("functionResponse"):
                    yield "result", "".join(map(str, result["response"].values())), result["id"]
                else:
                    yield (
                        "thinking" if part.get("thought") else message["role"].replace("model", "assistant"),
                        part["text"],
                    )

    def stream(self, say, seen):
        parts = [{"text": piece} for piece in halves(say.text)]
        parts += [{"functionCall": {"name": tool, "args": json.loads(text)}} for _, tool, text in calls_of(say, "")]
        yield from (frame({"candidates": [{"content": {"role": "model", "parts": [part]}}]}) for part in parts)
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
        }
        last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
        yield frame({"candidates": [last], "usageMetadata": usage})


def for_path(path):
    endings = {
        "/chat/completions": Chat,
        "/messages": Anthropic,
        "/responses": Responses,
        ":streamGenerateContent": Gemini,
    }
    return next(wire() for ending, wire in endings.items() if path.partition("?")[0].endswith(ending))
