"""What the JSON checks share: strict reading, comparing, paths and schemas."""
