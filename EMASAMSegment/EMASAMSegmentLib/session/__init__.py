"""What a user can do with the open clip or stream."""
