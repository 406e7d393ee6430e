"""Near-duplicates: words find the candidates, and pixels decide."""
