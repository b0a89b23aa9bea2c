"""No test is dropped unseen."""

from pathlib import Path

import pytest

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
LACKS_A_PART = {
    "mark": "@pytest.mark.skipif(True, reason='no zorbl')\ndef test_it(): ...",
    "fixture": "@pytest.fixture\ndef part(): pytest.skip('no zorbl')\ndef test_it(part): ...",
    "body": "def test_it(): pytest.skip('no zorbl')",
    "file": "pytest.importorskip('zorbl')",
    "xfail": "@pytest.mark.xfail(run=False, reason='no zorbl')\ndef test_it(): ...",
}


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs a file of tests under the project's settings, and returns (passed, output)."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *options):
        pytester.makepyfile(test_this=f"import pytest, skips\n{source}", test_other="def test_other(): ...")
        done = pytester.runpytest_subprocess(".", "-c", PYPROJECT, "--rootdir=.", *options)
        return done.ret == 0, done.stdout.str()

    return run


@pytest.mark.parametrize("options", [[], ["--forbid-skips"]], ids=["allowed", "forbidden"])
@pytest.mark.parametrize("source", LACKS_A_PART.values(), ids=LACKS_A_PART)
def test_a_missing_part_is_named_and_fails_where_skips_are_forbidden(run, source, options):
    passed, output = run(source, *options)
    assert passed == (not options)
    assert "zorbl" in output


@pytest.mark.parametrize("mark", ["needs_hardware", "needs_version"])
def test_other_hardware_or_another_version_is_named_and_passes(run, mark):
    passed, output = run(f"@skips.{mark}('a zorbl', False)\ndef test_it(): ...", "--forbid-skips")
    assert passed
    assert "::test_it" in output
    assert "a zorbl" in output


def test_an_empty_list_of_cases_fails(run):
    passed, output = run("@pytest.mark.parametrize('case', [])\ndef test_it(case): ...")
    assert not passed
    assert "Empty parameter set" in output
