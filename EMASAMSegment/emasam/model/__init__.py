"""Weights, and the four SAM 2 steps: encode, attend, decode, remember."""
