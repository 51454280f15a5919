"""The networks that every method shares."""
