"""Plan mode: the files are read-only until a person has approved the agent's plan."""

from boatyard.agent.middleware import Run
from boatyard.agent.turn import Turn
from boatyard.events.results import ErrorResult, Result
from boatyard.events.types import Action, Notice, Question

PLANNING = (
    "This is plan mode: /workspace is read-only. Find out what the task takes, and end your turn with a plan: "
    "what you will change and where, how you will verify it, and any choice that the user should know of."
)


async def before_model(turn: Turn) -> Notice | None:
    if turn.state.planning and "plan" not in turn.state.told:
        return Notice(topic="plan", subject="plan", audience="model", text=PLANNING)
    return None


async def around_tool(turn: Turn, action: Action, run: Run) -> Result:
    """Commands get a read-only mount. These tools are the guest's own work, outside it."""
    if turn.state.planning and action.tool in ("write_file", "edit_file"):
        return ErrorResult(message="Files cannot be changed until the user has approved your plan.", skipped=True)
    return await run()


async def at_end(turn: Turn) -> None:
    if turn.state.planning and not turn.state.is_cut_short and (plan := turn.state.last_reply):
        turn.ask(
            Question(cause=plan.seq, topic="plan", text="Approve the plan, or say what to change.", options=["approve"])
        )
