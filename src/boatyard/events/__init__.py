"""A session's events, and the state that follows from them."""
