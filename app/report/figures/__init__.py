"""Figures to publish: a picture or a plot with its scale bar, key and caption, as TIFF, PNG or PDF."""
