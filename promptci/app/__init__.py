"""What every way in shares: options become a plan, and a plan becomes a record."""
