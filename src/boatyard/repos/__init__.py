"""Git on the host. It runs only in Boatyard's own bare repositories, never on files that a sandbox can write."""
