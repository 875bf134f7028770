"""Acts into English."""
