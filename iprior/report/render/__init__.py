"""One module per format, each with `table(Table)` and `paragraph(Paragraph)`."""
