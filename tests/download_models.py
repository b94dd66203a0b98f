"""Downloads the models that the tests load, so that `make --jobs` can do it while the quick tests run."""

import tomllib

from helpers import CHAT_MODEL, ROOT, SMALL_JUDGE

from localeval.hub.weights import ModelRef, Weights


def models_in(table):
    if "model" in table:
        yield ModelRef(model=table["model"], revision=table["revision"])
    for inner in table.values():
        if isinstance(inner, dict):
            yield from models_in(inner)


if __name__ == "__main__":
    models = [ModelRef(model=CHAT_MODEL), ModelRef(model=SMALL_JUDGE.partition(":")[2])]
    for name in ("embedded", "minilm", "minilm-multilingual"):
        models += models_in(tomllib.loads((ROOT / "models" / f"{name}.toml").read_text()))
    for model in models:
        print(Weights(model).folder)
