"""Printers of a layout tree: LaTeX, Unicode and the input language."""
