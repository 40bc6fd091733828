"""Create trees of files."""


def write_files(directory, texts_by_path):
    """Write each text as UTF-8, with its own line endings, to its relative path under `directory`."""
    for relative_path, text in texts_by_path.items():
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
