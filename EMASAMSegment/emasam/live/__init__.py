"""Following a stream of frames as it arrives."""
