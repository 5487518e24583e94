"""The Python API, and the table of commands and options that every front end shares."""
