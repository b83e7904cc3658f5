"""The height of the tide between low and high water, by the rule of twelfths."""

TWELFTHS = (1, 2, 3, 3, 2, 1)


def height(low: float, high: float, hours: int) -> float:
    """The height in metres, a whole number of hours after low water."""
    risen = sum(TWELFTHS[: hours - 1])
    return low + (high - low) * risen / 12


def first_hour_afloat(low: float, high: float, draught: float) -> int | None:
    """How many hours after low water a boat of this draught floats, if it does at all."""
    return next((hours for hours in range(7) if height(low, high, hours) >= draught), None)
