"""The real Slicer application, under a virtual screen. `user.User` is what tests work with."""
