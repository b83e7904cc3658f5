"""Who is asking, and their secrets."""
