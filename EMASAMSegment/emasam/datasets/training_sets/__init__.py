"""Outlines and their pictures as a set that another program trains on."""
