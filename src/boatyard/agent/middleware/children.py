"""A turn does not end while its subagents may still be changing files, as they are just after a stop."""

from boatyard.agent.turn import Turn


async def at_end(turn: Turn) -> None:
    while turn.state.stop and await turn.family.wait(turn.driver, turn.state.seq, None) is None:
        pass
