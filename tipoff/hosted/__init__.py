"""Members who have only a browser. The tracker's process runs their peers and serves their page."""
