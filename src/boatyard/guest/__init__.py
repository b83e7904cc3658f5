"""The daemon that runs inside a sandbox.

It knows nothing of models, users or keys. It is copied into the sandbox on its own, so it uses only the standard
library and relative imports, and each import it makes is paid for at every sandbox start.
"""
