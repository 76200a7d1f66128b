"""What this computer needs and prefers."""
