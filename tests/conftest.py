import os
import shutil

import helpers
import pytest
from ferries import as_writer
from forkserver import LIBRARIES, MODEL_LIBRARIES, ForkServer
from helpers import CHAT_MODEL, KEY, processes_naming, start
from huggingface_hub import constants
from hypothesis import HealthCheck, settings
from joblib import cpu_count
from standin import EmptyHub, StandIn

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck), max_examples=40
)
settings.load_profile("seeded")

if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    # Torch's threads spin while they wait, so more of them than cores makes everything several times slower.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(cpu_count() // int(workers), 1)))


def may_load_models(test):
    return any(test.get_closest_marker(name) for name in ("model", "vllm", "gguf", "air_gap"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends all tests of a costly fixture to one process, so that it starts once."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if "real_server" in item.fixturenames or any(isinstance(one, str) and one == "served" for one in parameters):
            item.add_marker(pytest.mark.xdist_group("vllm"))
        elif "gguf_servers" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("gguf"))
        elif "ray_address" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("ray"))


def pytest_runtest_setup(item):
    markers = {"browser": "browser", "ray_address": "ray", "real_server": "vllm", "gguf_servers": "gguf"}
    for fixture, marker in markers.items():
        if fixture in item.fixturenames and not item.get_closest_marker(marker):
            pytest.fail(f"Mark this test with @pytest.mark.{marker}: it uses the {fixture} fixture.", pytrace=False)


@pytest.fixture(scope="session")
def empty_hub(tmp_path_factory):
    hub = EmptyHub(tmp_path_factory.mktemp("hub-cache"))
    yield hub
    hub.stop()


@pytest.fixture
def tier(request, empty_hub, monkeypatch):
    """Hides every real model from an unmarked test, and fails the test if it asks for one."""
    if not may_load_models(request.node):
        monkeypatch.setenv("HF_ENDPOINT", empty_hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", empty_hub.cache)
        monkeypatch.setattr(constants, "ENDPOINT", empty_hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", empty_hub.cache)
    empty_hub.asked.clear()
    yield "model" if may_load_models(request.node) else "quick"
    if empty_hub.asked:
        pytest.fail(f"Mark this test with @pytest.mark.model: it asked the hub for {empty_hub.asked[0]}", pytrace=False)


@pytest.fixture(scope="session")
def fork_servers():
    servers = {}
    yield servers
    for one in servers.values():
        one.stop()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, tier, fork_servers):
    if tier not in fork_servers:
        fork_servers[tier] = ForkServer(LIBRARIES + MODEL_LIBRARIES * (tier == "model"))
    fork_servers[tier].begin_test()
    monkeypatch.setattr(helpers, "fork_server", fork_servers[tier])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCALEVAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOCALEVAL_JUDGE", "embedded")
    for name in ("LOCALEVAL_API_KEY", "LOCALEVAL_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def viewer():
    """The address of a `localeval view` on this test's state folder."""
    process = start("view", "--port", 0, "--no-browser")
    yield process.stdout.readline().split()[-1].removesuffix("/")
    process.terminate()
    assert "Traceback" not in process.communicate()[1]


@pytest.fixture
def server():
    stand_in = StandIn()
    yield stand_in
    stand_in.stop()


@pytest.fixture
def writer(server):
    return as_writer(server)


@pytest.fixture(scope="session")
def real_server(tmp_path_factory):
    """A real vLLM under `localeval serve`. If it cannot start, the tests fail: they never skip."""
    with pytest.MonkeyPatch.context() as patch:
        home = str(tmp_path_factory.mktemp("serve-home"))
        patch.setenv("LOCALEVAL_HOME", home)
        patch.setenv("LOCALEVAL_API_KEY", KEY)
        process = start("serve", "--judge", f"vllm:{CHAT_MODEL}", "--port", "0")
    try:
        ready = process.stdout.readline()
        assert ready.startswith("Ready."), process.communicate()[1]
        yield ready.split()[-1], home
    finally:
        process.terminate()
    assert process.wait(60) == 143
    assert processes_naming(home) == []


@pytest.fixture
def served_url(real_server, own_folder, monkeypatch):
    monkeypatch.setenv("LOCALEVAL_API_KEY", KEY)
    return real_server[0]
