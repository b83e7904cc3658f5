"""The proxy that is a sandbox's only way out: what it lets through, and the credentials that it adds."""
