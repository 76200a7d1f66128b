"""The model in a process of its own, and the messages that reach it."""
