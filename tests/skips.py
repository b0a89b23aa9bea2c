"""`--forbid-skips`: a test that does not run fails, unless nothing that could be installed beside it would run it."""

import pytest

_HARDWARE, _VERSION = "needs other hardware: ", "needs another version: "


def needs_hardware(what, is_present):
    return pytest.mark.skipif(not is_present, reason=_HARDWARE + what)


def needs_version(what, is_present):
    return pytest.mark.skipif(not is_present, reason=_VERSION + what)


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail skips, except for hardware or a version")


def _fail_if_forbidden(report, config):
    if not (report.skipped and config.getoption("--forbid-skips")):
        return report
    if hasattr(report, "wasxfail"):
        reason = report.wasxfail
        del report.wasxfail  # with it, pytest would not count the failure
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not reason.startswith((_HARDWARE, _VERSION)):
        report.outcome = "failed"
        report.longrepr = f"{reason}\n--forbid-skips allows only the marks in tests/skips.py"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_forbidden((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    """`importorskip` at the top of a file skips all of it here."""
    return _fail_if_forbidden((yield), collector.config)
