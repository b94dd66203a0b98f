"""What every layer needs: types and errors, and helpers for files, SQLite and the model hub."""
