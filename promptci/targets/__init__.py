"""Ways to get an answer: a prompt, a prompt function or the user's own program."""
