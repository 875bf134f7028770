"""Dialogs after the fact: transcripts, corpus replay and rendering."""
