"""Metrics, measurements, induced occlusions and reports."""
