"""Image processing that needs no network."""
