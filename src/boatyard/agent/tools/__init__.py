"""The built-in tools. `NAME.py` defines the function `NAME`, and an agent's `agent.toml` lists the ones it has."""
