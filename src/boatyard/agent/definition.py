"""An agent is a folder: `instructions.md`, and an `agent.toml` that names its tools and middleware."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from boatyard.agent.tool import Tool
from boatyard.errors import Invalid
from boatyard.settings import parse_toml, validated

BUILT_IN = Path(__file__).with_name("agents")
DEFAULT = "coder"


class AgentFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    tools: list[str]
    middleware: list[str]
    read_only: bool = False


@dataclass(frozen=True)
class Agent:
    name: str
    tools: dict[str, Tool]
    instructions: str
    middleware: tuple[str, ...]
    read_only: bool


@cache
def agent_named(name: str) -> Agent:
    folders = {path.parent.name: path.parent for path in BUILT_IN.glob("*/instructions.md")}
    if name not in folders:
        raise Invalid(f"There is no agent {name}; the agents are {', '.join(sorted(folders))}.")
    file = folders[name] / "agent.toml"
    written = validated(AgentFile, parse_toml(file.read_bytes(), str(file)), str(file))
    tools = {tool: Tool(getattr(import_module(f"boatyard.agent.tools.{tool}"), tool)) for tool in written.tools}
    instructions = (folders[name] / "instructions.md").read_text("utf-8-sig").strip()
    return Agent(name, tools, instructions, tuple(written.middleware), written.read_only)
