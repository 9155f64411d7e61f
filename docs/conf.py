"""The manual as a site: `sphinx-build -c docs . build/manual`.

The README is its front page, and the README's table of pages is its navigation.
"""

import re
import shutil
import subprocess
import sys

from pygments.lexers import TextLexer

import replay

project, release = "mnl-replay", replay.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md"]
exclude_patterns = [".*", "build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
default_role = "code"  # docstrings put code in single backticks
smartquotes = False  # they would change the quotes and flags in docstrings
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
html_theme = "furo"
html_show_copyright = False


def navigation(readme: str) -> str:
    trees = []
    for caption, cell in re.findall(r"^\| ([^|]+) \|(.*)", readme.split("## Manual")[1], re.M):
        if pages := re.findall(r"\]\(([^)#]+)\.md\)", cell):
            trees.append("\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages]))
    return "".join(f"\n{tree}\n```\n" for tree in trees)


def python_reference(page: str) -> str:
    """Each public name, with the members that its row of the page's table lists."""
    entries = []
    for name, cell in re.findall(r"^\| `(\w+)` \|(.*)", page, re.M):
        kind = "class" if isinstance(getattr(replay, name), type) else "function"
        entries.append(f".. auto{kind}:: replay.{name}")
        if members := re.findall(r"`\.(\w+)`", cell):
            entries.append(f"   :members: {', '.join(members)}")
            entries += ["   :undoc-members:", "   :inherited-members:"]
        entries.append("")
    return "\n".join(["", "## Docstrings", "```{eval-rst}", *entries, "```"])


def command_reference(page: str) -> str:
    command = [sys.executable, "-m", "typer", "replay.cli", "utils", "docs", "--name", "replay"]
    text = subprocess.check_output(command, text=True)
    return "\n" + text[text.index("## `replay ") :]


GENERATED = {
    "README": navigation,
    "docs/reference/python": python_reference,
    "docs/reference/commands": command_reference,
}


def setup(app):
    def extend(app, name, source):
        if name in GENERATED:
            source[0] += GENERATED[name](source[0])

    def copy_front_page(app, error):
        if not error:
            shutil.copy(app.outdir / "README.html", app.outdir / "index.html")

    app.add_lexer("csv", TextLexer)
    app.connect("source-read", extend)
    app.connect("build-finished", copy_front_page)
