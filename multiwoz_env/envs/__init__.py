"""Thin shells that give the engine the APIs of PettingZoo and Gymnasium."""
