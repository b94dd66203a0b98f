"""Where model and dataset files come from: the Hugging Face hub, or an offline bundle."""
