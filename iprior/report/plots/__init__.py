"""Plots, drawn from plain records. Each record is a panel: it can `draw` itself on one Axes."""
