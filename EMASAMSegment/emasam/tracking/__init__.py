"""The frame loop and what it keeps between frames. Only `plan` imports without torch."""
