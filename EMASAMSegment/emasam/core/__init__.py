"""Plain types that every layer shares: clip, masks, prompts, settings, job and plan."""
