"""The panel: one small class for each section. It shows the logic and calls it."""
