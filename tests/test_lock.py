"""requirements.lock agrees with pyproject.toml. After a change to the dependencies, run `make lock`."""

import re
import tomllib

from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

LINES = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]


def locked_versions(name):
    pins = [pin for pin in map(Requirement, LINES) if canonicalize_name(pin.name) == canonicalize_name(name)]
    return [str(pin.specifier).removeprefix("==") for pin in pins]


def test_every_dependency_is_locked_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for need in map(Requirement, project["dependencies"] + extras["dev"] + extras["ray"]):
        if need.name == "pip":  # It comes with Python.
            continue
        versions = locked_versions(need.name)
        assert versions and all(version in need.specifier for version in versions), f"Run `make lock` for {need}."


def test_the_locked_torch_is_the_one_that_the_cpu_script_installs():
    script = (ROOT / "scripts" / "install-cpu-torch.sh").read_text()
    assert locked_versions("torch") == re.findall(r"^version=(.*)", script, re.MULTILINE)


def test_the_lock_holds_only_exact_versions_and_no_address_or_local_build():
    assert [line for line in LINES if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []
