"""The folder that holds the cache and the spend log."""

from pathlib import Path

STATE_FOLDER = ".promptci"
CACHE_FILE = "cache.sqlite"
SPEND_FILE = "spend.jsonl"


def make_state_folder(folder: Path) -> None:
    """Also writes a .gitignore in it: for everything, or only for promptci's files if the user keeps others there."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        shared = folder.name != STATE_FOLDER and any(folder.iterdir())
        ignore.write_text(f"/.gitignore\n/{CACHE_FILE}*\n/{SPEND_FILE}\n" if shared else "*\n", encoding="utf-8")
