"""Sandboxes as the worker sees them: providers that run them, and the guest inside each."""
