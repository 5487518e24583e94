"""The formula language: its grammar and its printers."""
