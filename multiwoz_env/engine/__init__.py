"""The compiled core behind a Python face: a batch of dialogs, its options, partners and transcripts."""
