"""Boatyard: a self-hosted platform for cloud coding agents."""
