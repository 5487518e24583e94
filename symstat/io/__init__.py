"""Tables and observations from data files."""
