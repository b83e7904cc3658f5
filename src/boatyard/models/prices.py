"""What a call cost, from the price list that ships with genai-prices."""

from boatyard.events.values import Usage


def priced(usage: Usage, provider: str, model: str) -> Usage:
    import genai_prices  # a sixth of a second that start-up need not wait for

    tokens = genai_prices.Usage(**usage.model_dump(exclude={"cost_usd"}))
    try:
        price = genai_prices.calc_price(tokens, model, provider_id=provider)
    except (LookupError, ValueError):
        return usage
    return usage.model_copy(update={"cost_usd": float(price.total_price)})
