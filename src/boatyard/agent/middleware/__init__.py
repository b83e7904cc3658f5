"""Policies around the loop. A middleware is a module that defines any of three hooks:

- `before_model(turn)` runs before each model call.
- `around_tool(turn, action, run)` gives the action's result, usually by awaiting `run()`.
- `at_end(turn)` runs when the model has nothing more to do.

`before_model` and `at_end` give None to let the loop go on, or an event to be recorded instead, after which the loop
looks at the log afresh. Any hook may call `turn.ask`. Middleware keeps no state of its own, so a crash loses none.
An agent's `agent.toml` lists its middleware in order, and the first to wrap a tool is the outermost.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from boatyard.agent.turn import Turn
from boatyard.events.results import Result
from boatyard.events.types import Action, Event

Run = Callable[[], Awaitable[Result]]


@dataclass(frozen=True)
class Hooks:
    before_model: list[Callable[[Turn], Awaitable[Event | None]]]
    around_tool: list[Callable[[Turn, Action, Run], Awaitable[Result]]]
    at_end: list[Callable[[Turn], Awaitable[Event | None]]]


@cache
def middleware(names: tuple[str, ...]) -> Hooks:
    modules = [import_module(f"{__name__}.{name}") for name in names]
    return Hooks(
        *([getattr(module, hook) for module in modules if hasattr(module, hook)] for hook in Hooks.__annotations__)
    )
