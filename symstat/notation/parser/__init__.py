"""The lexer and parser of formulas."""
