"""Tracking a whole clip into a stored result: edit it, plan what it lacks, and run the frame loop."""
