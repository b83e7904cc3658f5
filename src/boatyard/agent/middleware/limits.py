"""A session pauses when it has used up its steps or tokens. Resuming it grants as many again."""

from boatyard.agent.turn import Turn
from boatyard.events.types import StatusChanged


async def before_model(turn: Turn) -> StatusChanged | None:
    for unit, spent, limit in (
        ("step", turn.state.steps_spent, turn.settings.step_limit),
        ("token", turn.state.tokens_spent, turn.settings.token_limit),
    ):
        if limit and spent >= limit:
            reason = f"The session reached its limit of {limit:,} {unit}s (BOATYARD_{unit.upper()}_LIMIT)."
            return StatusChanged(status="paused", reason=reason, renews_limits=True)
    return None
