"""A tool is a typed async function that takes a `ToolContext` first.

The rest of its signature gives the schema, and its docstring describes it.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from boatyard.events.results import ErrorResult, Result
from boatyard.models.interface import ToolSchema

Function = TypeVar("Function", bound=Callable[..., Awaitable[Result]])

_repeatable: set[object] = set()


def repeatable(function: Function) -> Function:
    """Marks a tool that changes nothing, so that it can be run again after a passing failure or a crash."""
    _repeatable.add(function)
    return function


class Tool:
    def __init__(self, function: Callable[..., Awaitable[Result]]) -> None:
        self._function, self.is_repeatable = function, function in _repeatable
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        self._arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        schema = self._arguments.model_json_schema(schema_generator=BriefSchema)
        del schema["title"]
        self.schema = ToolSchema(function.__name__, " ".join((function.__doc__ or "").split()), schema)

    async def call(self, context: object, arguments: dict[str, Any]) -> Result:
        try:  # models often write null for "not given"
            checked = self._arguments(**{name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            mistakes = "; ".join(f"{mistake['loc'][0]}: {mistake['msg']}" for mistake in error.errors()[:10])
            known = ", ".join(self._arguments.model_fields)
            return ErrorResult(message=f"{mistakes[:2000]}. {self.schema.name} takes {known}. The call did not run.")
        return await self._function(context, **dict(checked))


class BriefSchema(GenerateJsonSchema):
    """Leaves out what would cost tokens at every step and tell the model nothing."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return super().default_schema(schema) if schema.get("default") else self.generate_inner(schema["schema"])
