from boatyard.agent.calls import ToolContext
from boatyard.egress.addresses import host_pattern
from boatyard.events.results import ErrorResult, Result, TextResult
from boatyard.events.types import Question
from boatyard.store import network, scopes


async def request_access(context: ToolContext, host: str, reason: str) -> Result:
    """Ask the user to open a host that the network refused, and wait for their answer."""
    turn, workspace = context.turn, context.turn.workspace.record
    try:
        pattern = host_pattern(host)
    except ValueError as error:
        return ErrorResult(message=f"That is not a host: {error}.")
    if turn.settings.network == "off":
        return ErrorResult(message="The network is switched off on this server, so no host can be opened.")
    offered = {
        "session": scopes.of_session(workspace.id),
        "repository": scopes.of_repo(workspace.repo),
        "everywhere": scopes.EVERYWHERE,
    }
    if not workspace.repo:
        del offered["repository"]
    text = f"May the agent reach {pattern}, and send data there? Its reason: {reason[:1000]}"
    question = Question(cause=context.action.seq, topic="access", text=text, options=[*offered, "deny"])
    answer = turn.ask(question)
    if not (scope := offered.get(question.choice(answer.text) or "")):
        return TextResult(text=f"{pattern} stays closed. The user answered: {answer.text}")
    await turn.log.database.write(lambda sql: network.grant(sql, scope, pattern, answer.actor))
    return TextResult(text=f"{pattern} is open now.")
