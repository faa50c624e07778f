"""The thesis's four snow networks as methods: their input, their training and their use."""
