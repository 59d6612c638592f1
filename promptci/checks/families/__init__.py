"""The checks themselves, one family a file. The registry finds every module here."""
