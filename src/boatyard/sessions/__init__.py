"""What people can do with sessions, and the machinery that carries it out."""
