"""The YAML and JSON that users write, as plain data, within limits on their size."""
