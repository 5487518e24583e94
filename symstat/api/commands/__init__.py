"""The plan of each command."""
