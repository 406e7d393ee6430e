"""Reading images and tables, and writing files safely."""
