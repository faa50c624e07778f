"""How kernels are compiled and run, and how work is shared among threads."""
