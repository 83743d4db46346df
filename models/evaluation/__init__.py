"""Measures the built element and the exported models."""
