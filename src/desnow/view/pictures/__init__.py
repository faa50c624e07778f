"""Still pictures, animations and charts."""
