"""One adapter for each engine. It keeps rows and plans together, and converts arrays at the edge."""
