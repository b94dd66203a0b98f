"""Other libraries' models as judges and embedders."""
