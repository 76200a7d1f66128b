"""Many clips at once: finding them, and running them here or on a cluster."""
