"""The vocabulary that every other folder shares: case, request, sample, trace, grade, record, amount."""
