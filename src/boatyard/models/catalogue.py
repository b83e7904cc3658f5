"""From a name such as `anthropic:claude-sonnet-5-6` to a model."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from boatyard.errors import Invalid
from boatyard.events.types import Event
from boatyard.models import recorded
from boatyard.models.interface import Model

# Provider, the variables that may hold its key, and its default model. The first provider with a key is the default.
PROVIDERS = {
    "anthropic": (("ANTHROPIC_API_KEY",), "claude-sonnet-5-6"),
    "openai": (("OPENAI_API_KEY",), "gpt-6.2-sol"),
    "google": (("GOOGLE_API_KEY", "GEMINI_API_KEY"), "gemini-3.8-flash"),
    "openrouter": (("OPENROUTER_API_KEY",), "anthropic/claude-sonnet-5.6"),
}


def default_model(environment: Mapping[str, str]) -> str:
    for provider, (keys, model) in PROVIDERS.items():
        if provider == "openai" and environment.get("OPENAI_BASE_URL"):
            raise Invalid("OPENAI_BASE_URL is set, so name that server's model: BOATYARD_MODEL=openai-chat:NAME.")
        if any(environment.get(key) for key in keys):
            return f"{provider}:{model}"
    names = ", ".join(keys[0] for keys, _ in PROVIDERS.values())
    raise Invalid(f"No model is set up; export one of {names}, or set BOATYARD_MODEL (`boatyard demo` needs neither).")


def anchored(name: str) -> str:
    """The name with a script's path made absolute, so that it means the same to another process."""
    return f"script:{Path(name[7:]).expanduser().absolute()}" if name.startswith("script:") else name


class Models:
    def __init__(
        self, configured: str | None, log_of: Callable[[str], Awaitable[Sequence[Event]]] | None = None
    ) -> None:
        self._configured, self._log_of = configured, log_of
        self._loaded: dict[str, Model] = {}
        self._loading = asyncio.Lock()

    def default(self) -> str:
        return anchored(self._configured or default_model(os.environ))

    async def get(self, name: str) -> Model:
        """The model, or an `Invalid` that says what it lacks. Scripts are read afresh, so that edits take effect."""
        if name in self._loaded:
            return self._loaded[name]
        if name.startswith(recorded.PREFIX) and self._log_of:
            return recorded.RecordedModel(await self._log_of(name.removeprefix(recorded.PREFIX)))
        async with self._loading:
            model = self._loaded.get(name) or await asyncio.to_thread(load, name)
            if not name.startswith("script:"):
                self._loaded[name] = model
            return model


def load(name: str) -> Model:
    """Each kind is imported on first use: an SDK costs a second or two, and tens of megabytes."""
    provider, _, model = name.partition(":")
    if not provider or not model:
        raise Invalid(f"The model {name} is not of the form provider:name, such as anthropic:claude-sonnet-5-6.")
    if provider == "script":
        from boatyard.models.scripted import ScriptedModel

        return ScriptedModel(Path(model))
    if provider in ("openai-chat", "ollama"):
        from boatyard.models.chat_completions import ChatCompletions

        if provider == "ollama":
            return ChatCompletions(
                name, _url("OLLAMA_BASE_URL") or "http://127.0.0.1:11434/v1", _key("OLLAMA_API_KEY"), None
            )
        if not (url := _url("OPENAI_BASE_URL")):
            _require_key(name, "OPENAI_API_KEY")
        return ChatCompletions(name, url or "https://api.openai.com/v1", _key("OPENAI_API_KEY"), "openai")
    if provider in PROVIDERS:
        _require_key(name, *PROVIDERS[provider][0])
    from boatyard.models.native import NativeModel

    return NativeModel(name)


def _require_key(name: str, *variables: str) -> None:
    if not any(map(_key, variables)):
        raise Invalid(f"The model {name} needs a key; export {variables[0]} where the server starts.")


def _key(variable: str) -> str | None:
    """An HTTP library would refuse such a key too, but with an error that quotes it."""
    key = os.environ.get(variable)
    if key and not all("!" <= character <= "~" for character in key):
        raise Invalid(f"{variable} has a space, a line break or another stray character in it; export it again.")
    return key


def _url(variable: str) -> str | None:
    url = os.environ.get(variable, "").strip()
    with suppress(ValueError):
        parts = urlsplit(url)
        if not url or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return url
    raise Invalid(f"{variable} must start with http:// or https:// and be an address, as in http://127.0.0.1:8080/v1.")
