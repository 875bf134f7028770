"""The commands that need torch: `train`, `reproduce` and `chat`."""
