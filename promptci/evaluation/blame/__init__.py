"""After the verdict: which edit broke a case, found by asking again with edits taken back."""
