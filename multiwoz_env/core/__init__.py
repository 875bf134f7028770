"""The rules of the game, in numba, over records of dialog state. Nothing here knows an RL API."""
