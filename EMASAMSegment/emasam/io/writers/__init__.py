"""Outlines out, one file format each."""
