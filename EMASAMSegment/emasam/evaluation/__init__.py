"""Metrics, induced occlusions and reports."""
