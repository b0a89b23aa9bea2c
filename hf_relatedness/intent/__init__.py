"""What a conversation wants and what it rules out, which decides how freely its reply may be steered."""
