"""What users export: which formats, and those that need measuring or drawing."""
