"""The generative judge, and the ways to reach a chat model."""
