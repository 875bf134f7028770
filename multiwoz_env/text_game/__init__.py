"""The game in English: what the user understands, and the tools that a system may call."""
