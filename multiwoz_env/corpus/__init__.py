"""Reading MultiWOZ."""
