"""Labelled clips and stills."""
