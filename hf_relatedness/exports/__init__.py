"""What is stored, onto the Hub; and steering and the playground as repositories of their own."""
