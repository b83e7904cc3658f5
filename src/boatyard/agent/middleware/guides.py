"""A folder's own AGENTS.md reaches the model when it first works in that folder."""

import re

from boatyard.agent.middleware import Run
from boatyard.agent.turn import Turn
from boatyard.events.results import Result
from boatyard.events.types import Action, Notice

MOST_AT_ONCE = 5


async def around_tool(turn: Turn, action: Action, run: Run) -> Result:
    if nested := (await turn.briefing()).recipe.knowledge.nested:
        arguments = action.arguments
        paths = [str(arguments.get("path", "")), *re.findall(r"[\w./@+-]+", str(arguments.get("command", "")))]
        named = {f"{path.removeprefix('/workspace/').removeprefix('./')}/" for path in paths}
        due = (
            guide for folder, guide in sorted(nested.items()) if any(path.startswith(f"{folder}/") for path in named)
        )
        for guide in [guide for guide in due if guide.path not in turn.state.told][:MOST_AT_ONCE]:
            text = f"{guide.path} holds for the files under its folder:\n\n{await guide.read(turn.workspace.source)}"
            await turn.record(Notice(topic="guide", subject=guide.path, audience="model", text=text))
    return await run()
