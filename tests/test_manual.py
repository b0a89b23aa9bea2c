import re
import shlex

import pytest
import typer
from manual import PAGES, code_of

import hf_relatedness
from hf_relatedness.cli import app

NEED_A_SERVER = {"hub.md", "serving.md", "runtimes.md"}  # or an engine; their code runs in the tests of those


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page) and page not in NEED_A_SERVER])
def test_its_python_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code_of(page), {})
    assert capsys.readouterr().out.strip()


def test_its_commands_parse():
    commands = typer.main.get_command(app).commands
    lines = [found for page in PAGES for found in re.findall(r"hf[-_]relatedness (\w+ ?.*)", code_of(page, "sh"))]
    assert {line.split()[0] for line in lines} == commands.keys()
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_exported_name_exists_and_is_listed():
    listed = re.findall(r"`(\w+)`", PAGES["python.md"].read_text().partition("## All exported names")[2])
    assert sorted(listed) == sorted(name for name in hf_relatedness.__all__ if getattr(hf_relatedness, name))
