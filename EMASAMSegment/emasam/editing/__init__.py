"""Changes to prompts, with undo, for every front end."""
