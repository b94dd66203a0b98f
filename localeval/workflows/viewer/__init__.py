"""The pages of `localeval view`, and the server that gives them."""
