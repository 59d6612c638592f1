"""Build, bound, price and send one request to a model's provider."""
