"""Many clips at once: listing, tracking and summarising them."""
