"""Routes and scenes: loop closure, one walk along another, and pairs for reconstruction."""
