"""The processes of `make test` each collect the tests, and run none unless they agree."""

import subprocess
import sys


def test_no_test_is_named_after_the_clock_or_chance(request):
    collect = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "-m", ""]
    later = subprocess.run(
        collect, cwd=request.config.rootpath, capture_output=True, text=True, check=True
    )
    assert {item.nodeid for item in request.session.items} - set(later.stdout.splitlines()) == set()
