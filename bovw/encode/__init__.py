"""From the features of an image to one vector."""
