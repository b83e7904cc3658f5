"""The command line. Apart from `serve` and `doctor`, every command is a client of a server."""
