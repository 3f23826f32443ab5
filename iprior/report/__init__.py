"""One table model, the summaries and the plots. Nothing else in the package rounds."""
