"""The one way in for changes to a result, shared by the panel, live mode and the command line."""
