"""Where work runs, and what outlives it: threads, Dask, mapped files and saved progress."""
