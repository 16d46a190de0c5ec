"""A pytest plugin that decides which of a test's cases run in which of CI's steps.

These marks pick cases by patterns for their ids, also where the cases are a product of several
lists or fixtures, which pytest.param() cannot do:

    @pytest.mark.slow_except("root-directory", "plain-single*")
    @pytest.mark.sanitize_only("root-directory")
    @pytest.mark.parametrize("form", FORMS)
    def test_it(anyone, form):

A case that runs under a sanitizer gets the mark `repeated`, and CI does not run it on the ordinary
build too. Every test keeps at least one case there, and all of them if it is marked `every_build`.
"""
from fnmatch import fnmatchcase

import pytest

# The mark that each gives, and whether it goes to the cases that match or to the others.
SELECTORS = {"slow_except": ("slow", False), "sanitize_only": ("sanitize", True),
             "threads_only": ("threads", True)}


def matching(cases, patterns):
    """A pattern that matches nothing is an error, or a renamed case would leave CI unnoticed."""
    found = set()
    for pattern in patterns:
        matches = {case for case in cases if fnmatchcase(case.callspec.id, pattern)}
        if not matches:
            pytest.fail(f"{cases[0].originalname} has no case that matches {pattern!r}",
                        pytrace=False)
        found |= matches
    return found


def has_any(case, *marks):
    return any(map(case.get_closest_marker, marks))


def repeated(cases):
    usual = [case for case in cases if not has_any(case, "slow", "guest", "every_build")]
    sanitized = [case for case in usual if has_any(case, "sanitize", "threads")]
    return sanitized[1:] if sanitized == usual else sanitized


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makeitem():
    cases = (yield).get_result()
    if not isinstance(cases, list) or not cases:
        return
    for name, (mark, if_matching) in SELECTORS.items():
        if selector := cases[0].get_closest_marker(name):
            found = matching(cases, selector.args)
            for case in cases:
                if (case in found) == if_matching:
                    case.add_marker(mark)
    for case in repeated(cases):
        case.add_marker("repeated")
