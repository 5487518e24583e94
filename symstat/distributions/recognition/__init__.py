"""Recognizing a distribution from its density: a catalog name, or a function of a standard one."""
