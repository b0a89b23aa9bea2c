"""The playground and the chat API. They need the "serve" extra."""
