"""What a call cost, from the price list that ships with genai-prices."""

from functools import cache
from typing import TYPE_CHECKING

from boatyard.events.values import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def priced(usage: Usage, provider: str, model: str) -> Usage:
    if not (listed := listing(provider, model)):
        return usage
    import genai_prices

    price = listed[1].calc_price(genai_prices.Usage(**usage.model_dump(exclude={"cost_usd"})), listed[0])
    return usage.model_copy(update={"cost_usd": float(price.total_price)})


@cache
def listing(provider: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """The model's place in the list, which is slow to load and to search."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, provider, None)
    except LookupError:
        return None


def window(provider: str, model: str) -> int | None:
    return listed[1].context_window if (listed := listing(provider, model)) else None
