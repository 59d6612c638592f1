"""Everything that knows about GitHub: event, base commit, comment, ledger, outputs."""
