"""Check that the values which a prompt lists are allowed by a type in the code, such as an enum."""
