"""Errors, safe outputs, format versions and names, which every other part uses."""
