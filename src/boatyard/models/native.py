"""Providers' own protocols (Anthropic, OpenAI Responses, Google, OpenRouter and others), through pydantic-ai.

These differ from model to model and change often, which is work that pydantic-ai does against the real services.
"""

import json
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from pydantic_ai import exceptions
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from boatyard.errors import Invalid
from boatyard.events.types import Live
from boatyard.events.values import Part, Usage
from boatyard.models.failures import ModelError, filtered, refusal, unreachable
from boatyard.models.interface import SILENCE_SECONDS, Call, Exchange, Image, Message, Prompt, Reply, Request
from boatyard.models.prices import listing, priced, window

NATIVE_FIELDS = ("id", "signature", "provider_name", "provider_details")
SETTINGS = ModelSettings(cache=True, thinking=True, max_retries=0, timeout=SILENCE_SECONDS)


class NativeModel:
    def __init__(self, name: str) -> None:
        self._name = name
        try:
            self._model = infer_model(name)
        except (exceptions.UserError, ImportError) as error:
            raise Invalid(f"The model {name} cannot be used. {str(error).splitlines()[0]}") from None
        self.window = window(self._model.system, self._model.model_name)
        self.is_priced = bool(listing(self._model.system, self._model.model_name))
        self._translated: WeakKeyDictionary[Message, list[wire.ModelMessage]] = WeakKeyDictionary()

    async def reply(self, request: Request, show: Callable[[Live], None]) -> Reply:
        messages = [message for ours in request.messages for message in self._translate(ours)]
        parameters = ModelRequestParameters(
            instruction_parts=[wire.InstructionPart(request.preamble.instructions)],
            function_tools=[
                ToolDefinition(
                    name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False
                )
                for t in request.preamble.tools
            ],
        )
        settings = (
            SETTINGS | ModelSettings(max_tokens=request.max_output, thinking=False) if request.max_output else SETTINGS
        )
        try:
            async with model_request_stream(
                self._model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
            ) as stream:
                async for event in stream:
                    if live := _live(event):
                        show(live)
            response = stream.get()
        except exceptions.ModelEmptyResponseError:
            return Reply([], [], Usage())
        except exceptions.ModelHTTPError as error:
            raise refusal(self._name, error.status_code, error.body, error.retry_after) from error
        except exceptions.ModelConnectionError as error:
            raise unreachable(self._name, error.message) from error
        except exceptions.ModelAPIError as error:
            status = 400 if isinstance(error, exceptions.ModelRequestRejectedError) else None
            raise refusal(self._name, status, error.body or error.message, error.retry_after) from error
        except (exceptions.UnexpectedModelBehavior, exceptions.UserError) as error:
            raise ModelError("refused", f"{self._name} failed: {error.message}") from error
        if response.finish_reason == "content_filter":
            raise filtered(self._name)
        if response.finish_reason in (None, "error"):
            raise unreachable(self._name, "the reply broke off before its end")
        return self._reply(response)

    def _reply(self, response: wire.ModelResponse) -> Reply:
        parts, calls = [], []
        for part in response.parts:
            native = {name: value for name in NATIVE_FIELDS if (value := getattr(part, name, None)) is not None}
            match part:
                case wire.TextPart():
                    parts.append(Part(kind="text", text=part.content, native=native))
                case wire.ThinkingPart():
                    parts.append(Part(kind="thinking", text=part.content, native=native))
                case wire.ToolCallPart():
                    parts.append(Part(kind="call", call_id=part.tool_call_id, native=native))
                    calls.append(
                        Call(part.tool_name, part.args if isinstance(part.args, str) else json.dumps(part.args or {}))
                    )
        usage = Usage(**{name: getattr(response.usage, name) for name in Usage.model_fields if name != "cost_usd"})
        usage = priced(usage, self._model.system, self._model.model_name)
        return Reply(parts, calls, usage, cut_off=response.finish_reason == "length")

    def _translate(self, message: Message) -> list[wire.ModelMessage]:
        if message not in self._translated:
            self._translated[message] = (
                [
                    wire.ModelRequest(
                        [
                            wire.UserPromptPart(
                                [message.text, *map(_image, message.images)] if message.images else message.text
                            )
                        ]
                    )
                ]
                if isinstance(message, Prompt)
                else self._exchange(message)
            )
        return self._translated[message]

    def _exchange(self, exchange: Exchange) -> list[wire.ModelMessage]:
        parts: list[wire.ModelResponsePart] = []
        results: list[wire.ModelRequestPart] = []
        for part in exchange.parts:
            native: dict[str, Any] = part.native
            if call := exchange.calls.get(part.call_id or ""):
                parts.append(wire.ToolCallPart(call.tool, call.arguments, call.id, **native))
                image = call.image and _image(call.image)
                results.append(wire.ToolReturnPart(call.tool, [call.result, image] if image else call.result, call.id))
            else:
                parts.append((wire.TextPart if part.kind == "text" else wire.ThinkingPart)(part.text, **native))
        response = wire.ModelResponse(parts, model_name=self._model.model_name, provider_name=self._model.system)
        return [response, wire.ModelRequest(results)] if results else [response]


def _image(image: Image) -> wire.BinaryContent:
    return wire.BinaryContent(image.data, media_type=image.media_type)


def _live(event: wire.ModelResponseStreamEvent) -> Live | None:
    match event:
        case wire.PartStartEvent(part=wire.TextPart(content=text)):
            return Live(type="text", text=text)
        case wire.PartDeltaEvent(delta=wire.TextPartDelta(content_delta=text)):
            return Live(type="text", text=text)
        case wire.PartStartEvent(part=wire.ThinkingPart(content=text)):
            return Live(type="thinking", text=text)
        case wire.PartDeltaEvent(delta=wire.ThinkingPartDelta(content_delta=str(text))):
            return Live(type="thinking", text=text)
    return None
