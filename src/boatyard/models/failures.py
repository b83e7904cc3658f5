"""What a provider's error means for the agent."""

import os
import re

from boatyard.events.types import Failure

# Providers agree on status codes far less than on words. The first match wins.
SIGNS: tuple[tuple[Failure, str], ...] = (
    ("quota", r"insufficient_quota|credit balance|insufficient (credits|balance)|billing_(error|hard)|spend limit"),
    (
        "overflow",
        r"context[ _](length|window|size|limit)|(prompt|input) is too long|request_too_large"
        r"|exceeds the maximum number of tokens",
    ),
    ("signature", r"signature|thinking.? block|encrypted[ _]content"),
    ("image", r"image|multimodal|\bvision"),
)
WINDOW = r"(?:> |maximum context length is |context (?:size|window)\D{0,10}|tokens allowed \()(\d[\d,]{3,})"
UNSUPPORTED = r"not support|unsupported|invalid|failed to (load|decode|process)"


class ModelError(Exception):
    def __init__(self, failure: Failure, message: str, retry_after: float | None = None) -> None:
        super().__init__(_without_credentials(message))
        self.failure, self.retry_after = failure, retry_after
        stated = re.search(WINDOW, message, re.IGNORECASE) if failure == "overflow" else None
        self.window = int(stated[1].replace(",", "")) if stated else None


def refusal(model: str, status: int | None, body: object, retry_after: float | None = None) -> ModelError:
    """The error for an HTTP status and its body. An error in the middle of a stream has no status."""
    sign = next((failure for failure, words in SIGNS if re.search(words, str(body), re.IGNORECASE)), None)
    said = _message(body)
    if (
        status == 401
        or (status == 403 and re.search(r"key|token|auth", said, re.IGNORECASE))
        or re.search(r"api[ _]key[ _](not valid|invalid)", said, re.IGNORECASE)
    ):
        # Not quoted, because some providers repeat the key.
        return ModelError("refused", f"The provider of {model} refused the API key (HTTP {status}); check the key.")
    if status == 402 or sign == "quota":
        return ModelError("quota", f"The account behind {model} is out of credit: {said}")
    if status == 404 and sign != "image":
        return ModelError("refused", f"The provider has no model {model}; check its name and address ({said}).")
    if status == 413:
        sign = "overflow"
    # Some local servers answer what they cannot take with a 500, but a passing fault may mention images too.
    lasting = sign and (sign == "overflow" or (status or 0) < 500 or re.search(UNSUPPORTED, said, re.IGNORECASE))
    if status in (408, 409, 429) or (not lasting and (status is None or status >= 500)):
        return ModelError("passing", f"{model} failed{f' with HTTP {status}' if status else ''}: {said}", retry_after)
    return ModelError(sign or "refused", f"{model} refused the request: {said}")


def unreachable(model: str, cause: object) -> ModelError:
    return ModelError("passing", f"The connection to {model} failed: {str(cause) or type(cause).__name__}")


def _message(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return _without_credentials(" ".join(str(body).split()))[:500]


def _without_credentials(text: str) -> str:
    """Servers quote the key that they were sent, and libraries the address with its password."""
    for name, key in os.environ.items():
        if name.endswith("_API_KEY") and len(key) >= 8:
            text = text.replace(key, f"[{name}]")
    return re.sub(r"://[^/\s]*@", "://", text)


def filtered(model: str) -> ModelError:
    return ModelError("refused", f"The provider of {model} withheld its reply, under its content policy.")
