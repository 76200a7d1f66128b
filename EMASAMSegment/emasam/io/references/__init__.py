"""Reference masks and mask prompts in."""
