"""Visual words: the one vocabulary, under every encoder and the index."""
