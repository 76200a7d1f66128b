"""The result file and its lock."""
