"""Hooks by which MkDocs builds the site from pages that are written to be read in the repository too."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    """Make the README the first page, with its links relative to `docs`, and add the licence that it links to."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    home = readme.replace("](docs/", "](").replace("](LICENSE)", "](LICENSE.txt)")
    files.append(File.generated(config, "index.md", content=home))
    files.append(File.generated(config, "LICENSE.txt", abs_src_path=str(ROOT / "LICENSE")))
    return files


def on_page_content(html, **_):
    """Drop the backslash that a table needs before a `|` in code, as GitHub does."""
    return html.replace("\\|", "|")
