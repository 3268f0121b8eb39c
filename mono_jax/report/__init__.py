"""Results as rows, tables, figures and one self-contained page."""
