"""The one detector loop, its augmentation and its loss terms."""
