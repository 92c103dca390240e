"""Bundles, calibrations and results, as text and pictures."""
