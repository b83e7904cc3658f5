"""A session pauses when it has used up its steps. Resuming it grants as many again."""

from boatyard.agent.turn import Turn
from boatyard.events.types import StatusChanged


async def before_model(turn: Turn) -> StatusChanged | None:
    if not 0 < (limit := turn.settings.step_limit) <= turn.state.steps_spent:
        return None
    reason = f"The session reached its limit of {limit:,} steps (BOATYARD_STEP_LIMIT)."
    return StatusChanged(status="paused", reason=reason, limit="steps")
