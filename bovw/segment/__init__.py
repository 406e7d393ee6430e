"""Dividing a photo by colour, or into regions."""
