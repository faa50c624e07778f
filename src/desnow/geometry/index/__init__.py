"""The lookups of points: in space, and by direction."""
