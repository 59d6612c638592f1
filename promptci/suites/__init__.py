"""Read a tree (a folder or a git commit) into cases.

A reader (`readers/`) turns one file format into a `Description` (`description.py`). The builder (`cases.py`, with
`settings.py`, `targets.py` and `assertions.py`) turns a description into cases, and knows no file format.
"""
