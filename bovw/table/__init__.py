"""From a table as people save it to a matrix that can be clustered."""
