"""The public entry points, and the fits that users hold."""
