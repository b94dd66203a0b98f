"""What answers requests: chat models, the embedded verifier and the embedder."""
