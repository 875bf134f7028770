"""The four methods of the DSMADPL paper, and its tables."""
