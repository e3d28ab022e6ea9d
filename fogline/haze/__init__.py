"""Koschmieder's law and its samplers."""
