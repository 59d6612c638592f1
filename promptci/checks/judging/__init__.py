"""What a judge is told, and how its reply is read."""
