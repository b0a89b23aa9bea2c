"""The pages of the manual, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def code_in(text, language="python"):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def code_of(page, language="python"):
    return code_in(PAGES[page].read_text(), language)


def example_with(word, page):
    """The first block of Python there that holds `word`."""
    return next(
        block for block in re.findall(r"```python\n(.*?)```", PAGES[page].read_text(), re.DOTALL) if word in block
    )
