"""The result file: outlines, what made each, their history, the clip that they belong to, and the lock."""
