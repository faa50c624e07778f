"""Finding road users in a whole scan, with a sparse network that looks at it from above."""
