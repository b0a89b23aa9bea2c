"""Dialogue and graph files, read into pairs and arrays."""
