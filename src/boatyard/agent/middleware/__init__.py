"""Policies around the loop. A middleware is a module that defines any of three hooks:

- `before_model(turn)` runs before each model call.
- `around_tool(turn, action, run)` gives the action's result, usually by awaiting `run()`.
- `at_end(turn)` runs when the model has nothing more to do.

`before_model` and `at_end` give None to let the loop go on, or an event to be recorded instead, after which the loop
looks at the log afresh. Middleware keeps no state of its own, so a crash loses none.
"""

from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

from boatyard.agent.middleware import checkpoints, limits, publishing, recovery
from boatyard.agent.turn import Turn
from boatyard.events.results import Result
from boatyard.events.types import Action, Event

Hook = Callable[[Turn], Awaitable[Event | None]]
Wrapper = Callable[[Turn, Action, Callable[[], Awaitable[Result]]], Awaitable[Result]]


class Middleware:
    def __init__(self, *modules: ModuleType) -> None:
        def hooks(name: str) -> list[Any]:
            return [getattr(module, name) for module in modules if hasattr(module, name)]

        self.before_model: list[Hook] = hooks("before_model")
        self.around_tool: list[Wrapper] = hooks("around_tool")
        self.at_end: list[Hook] = hooks("at_end")


MIDDLEWARE = Middleware(checkpoints, limits, recovery, publishing)
