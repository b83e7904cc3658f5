from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.agent.render import spoken
from boatyard.events.results import Result, TextResult
from boatyard.events.types import Question


async def ask_user(
    context: ToolContext,
    question: Annotated[str, Field(min_length=1)],
    options: Annotated[list[str] | None, Field(max_length=20)] = None,
) -> Result:
    """Ask the user and wait, which may take days. Only for a decision that is theirs and that blocks the work."""
    asked = Question(cause=context.action.seq, topic="question", text=question, options=options or [])
    answer = context.turn.ask(asked)
    return TextResult(text=spoken(answer.model_copy(update={"text": asked.choice(answer.text) or answer.text})))
