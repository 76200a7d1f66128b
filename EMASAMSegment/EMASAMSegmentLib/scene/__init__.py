"""MRML in and out: frames, marks, segments, tables and plots. No Qt."""
