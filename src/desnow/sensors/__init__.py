"""Where the sensors are, which way is up, and whose each row is."""
