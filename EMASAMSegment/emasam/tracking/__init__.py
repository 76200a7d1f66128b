"""The frame loop, and what it keeps between frames."""
