"""The GitHub Action: from its inputs and event to the comment, files and exit code."""
