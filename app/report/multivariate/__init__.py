"""The folders that `pca`, `segment`, `regress` and `predict` write: a report, images and tables."""
