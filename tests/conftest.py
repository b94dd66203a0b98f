import pytest
from helpers import CHAT_MODEL, KEY, processes_naming, start
from hypothesis import HealthCheck, settings
from standin import StandIn

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck), max_examples=40
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCALEVAL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOCALEVAL_JUDGE", "embedded")
    for name in ("LOCALEVAL_API_KEY", "LOCALEVAL_BUNDLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    stand_in = StandIn()
    yield stand_in
    stand_in.stop()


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
