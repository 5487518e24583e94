"""`python -m symstat`."""

from symstat.cli.entry_point import main

main()
