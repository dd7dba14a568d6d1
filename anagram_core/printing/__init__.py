"""Printing at true size: a PDF with cut lines and mirrors' footprints, and an SVG of the cuts."""
