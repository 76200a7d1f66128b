"""The Slicer side of EMASAMSegment. Nothing here imports torch: the model runs in a worker process."""
