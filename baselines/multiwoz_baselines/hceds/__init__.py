"""HCEDS (Yang et al. 2020): the system, its tables, and a chat with it."""
