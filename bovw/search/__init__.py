"""Finding photos by what they show, and putting a collection in order."""
