"""Boatyard from Python."""

from boatyard.client.http import Client, Unreachable

__all__ = ["Client", "Unreachable"]
