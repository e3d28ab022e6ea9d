"""The annotation model, a reader per format, splits and the demo's scenes."""
