"""Clips in: movies, DICOM, volumes and images."""
