from typing import Annotated

from pydantic import Field

from boatyard.agent.calls import ToolContext
from boatyard.events.results import ErrorResult, Result, TextResult
from boatyard.store import notes, scopes


async def propose_note(context: ToolContext, text: Annotated[str, Field(min_length=1, max_length=2000)]) -> Result:
    """Propose a lasting fact about this repository that cost you effort to learn, for later sessions to be given."""
    turn = context.turn
    scope, session_id = scopes.of_repo(turn.workspace.record.repo), turn.driver.session
    if not (note_id := await turn.log.database.write(lambda sql: notes.propose(sql, scope, text.strip(), session_id))):
        return ErrorResult(message="Too many notes are waiting for a person already.")
    return TextResult(text=f"Proposed. A person can accept it with `boatyard note accept {note_id}`.")
