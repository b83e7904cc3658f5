from posixpath import dirname

from boatyard.agent.calls import ToolContext
from boatyard.events.results import ErrorResult, Result, TextResult


async def skill(context: ToolContext, name: str) -> Result:
    """Load the instructions of one of the listed skills."""
    skills = (await context.turn.briefing()).recipe.knowledge.skills
    if not (found := next((skill for known, skill in skills.items() if known.lower() == name.strip().lower()), None)):
        return ErrorResult(message=f"There is no skill {name}. The skills are {', '.join(skills)}.")
    text = await found.document.read(context.turn.workspace.source)
    return TextResult(text=f"{text}\n\n[The files that it names are in /workspace/{dirname(found.document.path)}.]")
