"""Compiled players. Each only chooses action bits, as any learner does."""
