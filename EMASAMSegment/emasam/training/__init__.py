"""Making training clips, and fitting to them."""
