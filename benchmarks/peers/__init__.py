"""Other tools, run as their users run them."""
