"""Ways to tell snow from the scene, all behind one interface."""
