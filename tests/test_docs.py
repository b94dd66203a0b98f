"""The Python examples in the docs run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.model
@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code, tmp_path, localeval_gate):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    exec(code, names := {"__name__": "example"})
    for test in [value for name, value in names.items() if name.startswith("test_")]:
        test(localeval_gate)


@pytest.mark.model
def test_the_tutorial(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text = (ROOT / "docs" / "tutorial.md").read_text()
    [program], commands = (re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL) for kind in ("py", "sh"))
    Path("experiment.py").write_text(program)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", "".join(commands)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith("The gate stopped it.\n")
    assert "worse than" in Path("gate.xml").read_text() and "is worse than" in Path("report.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
