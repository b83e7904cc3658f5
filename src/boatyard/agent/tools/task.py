from base64 import b64encode
from itertools import takewhile
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from boatyard.agent.calls import NOT_RUN, ToolContext
from boatyard.agent.middleware.approvals import rule_for
from boatyard.agent.render import render
from boatyard.agent.surroundings import Child
from boatyard.agent.turn import Turn
from boatyard.events.results import ErrorResult, Result, TaskResult
from boatyard.events.types import Action, SessionCreated, UserMessage
from boatyard.guest.protocol import MAX_FRAME
from boatyard.models import recorded

Kind = Literal["worker", "explorer", "fork"]

MAX_IN_ONE_REPLY = 100
MAX_REPORT_CHARACTERS = 16_000


async def task(context: ToolContext, prompt: Annotated[str, Field(pattern=r"\S")], agent: Kind = "worker") -> Result:
    """Hand work to a subagent, which knows only the prompt, and get its report. Consecutive calls run side by side.
    An explorer reads and cannot change files. A worker changes your files. A fork works on a copy, and its changes
    are then merged: use that for parallel work that could get in each other's way."""
    turn, action = context.turn, context.action
    batch = [each for each in turn.state.steps[-1].actions if each.tool == "task"][:MAX_IN_ONE_REPLY]
    if action not in batch:
        return ErrorResult(message=f"One reply may start at most {MAX_IN_ONE_REPLY} subagents.")
    if turn.is_read_only and agent != "explorer":
        return ErrorResult(message="Files cannot be changed now, so only an explorer can be started.", skipped=True)
    if action.seq > turn.state.abandoned:
        await _start(turn, batch)
    while (finished := await turn.family.wait(turn.driver, turn.state.seq, [action.seq])) is None:
        pass
    if not finished:
        return NOT_RUN

    child = finished[0]
    outcome, report = child.reason, (await turn.family.report(child.id))[:MAX_REPORT_CHARACTERS]
    if child.status == "failed":
        outcome = f"The subagent failed{', and its changes were not merged' * (agent == 'fork')}: {child.reason}"
    elif agent == "fork":
        outcome = f"{child.reason or ''} {await _merge(context, child.id)}".strip()
    return TaskResult(session=child.id, report=report, outcome=outcome)


async def _start(turn: Turn, batch: list[Action]) -> None:
    """The first pending call starts the subagents of those that follow it too, unless each has to be approved."""
    heard, (first, *rest) = turn.state.seq, turn.state.pending
    following = takewhile(lambda each: each in batch, rest) if await rule_for(turn, "task") == "allow" else ()
    together = [first, *(each for each in following if _is_startable(turn, each.arguments))]
    await turn.family.spawn(turn.driver, heard, [await _child(turn, each) for each in together])


def _is_startable(turn: Turn, arguments: dict[str, Any]) -> bool:
    """A call that is not will be refused when its own turn comes."""
    kinds, prompt = ("explorer",) if turn.is_read_only else (None, *get_args(Kind)), arguments.get("prompt")
    return (
        arguments.keys() <= {"prompt", "agent"}
        and arguments.get("agent") in kinds
        and isinstance(prompt, str)
        and bool(prompt.strip())
    )


async def _child(turn: Turn, action: Action) -> Child:
    parent, kind, model = (
        turn.state.created,
        action.arguments.get("agent"),
        turn.settings.subagent_model or turn.state.model,
    )
    if turn.state.model.startswith(recorded.PREFIX):
        model = recorded.of_child(await turn.log.read(turn.state.model.removeprefix(recorded.PREFIX)), action.call_id)
    agent = "explorer" if kind == "explorer" else "worker"
    created = SessionCreated(
        agent=agent, model=model, repo=parent.repo, base_branch=parent.base_branch, depth=parent.depth + 1
    )
    files = [each.model_copy(update={"image_type": None}) for each in turn.state.attachments if kind == "fork"]
    return Child(
        action.seq,
        created,
        UserMessage(actor="agent", text=action.arguments["prompt"], attachments=files),
        kind == "fork",
    )


async def _merge(context: ToolContext, child_id: str) -> str:
    if not (patch := await context.turn.family.patch(child_id, publishable=False)):
        return "It changed nothing."
    if len(patch) > MAX_FRAME // 2:
        return f"Its changes are over {MAX_FRAME >> 21} MB, too large to merge. They are kept in session {child_id}."
    return render(await context.in_sandbox("merge", patch=b64encode(patch).decode())).removeprefix("Error: ")
