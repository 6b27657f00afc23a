"""One printer for each format. They know documents, and nothing of what those are about."""
