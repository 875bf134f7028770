"""Names, values and goals as integers, and back."""
