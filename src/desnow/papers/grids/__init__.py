"""The papers' range images and cylindrical grids."""
