"""Data sets as NumPy arrays, with their splits and fingerprints."""
