"""Where an array's bytes are, and the transfers and launches that move them."""
