"""Documents about ferries, and a stand-in judge that writes questions about them."""

import json
import random
import re

from standin import completion, quoted

from localeval import generate

FACT = "The Alder ferry takes 45 minutes to cross."
TWO_HOPS = [
    "The Alder ferry carries 40 cars on the night crossing.",
    "A pilot from Orsk leads the night crossing in winter.",
]


def facts(count, seed=0):
    chance = random.Random(seed)

    def name():
        return "".join(chance.choices("bdfgklmnprstv", k=5)).title()

    return [f"The {name()} {name()} {name()} ferry takes {n + 13} minutes to cross." for n in range(count)]


def asking(sentence):
    found = re.search(r"The (.*) takes (.*) to cross", sentence)
    return {"question": f"How long does the {found[1]} take to cross?", "answer": found[2]}


def as_writer(server):
    """Asks how long a ferry takes, unless `written` is set."""

    def script(call):
        if "question" in call.fields:
            reply = server.written or asking(quoted("Key sentence", call.prompt)[0])
            return completion(json.dumps({key: reply[key] for key in call.fields}))
        return None

    server.written, server.script = None, script
    return server


def made(documents, count, server, kinds="fact", **options):
    return generate(documents, count, kinds=kinds, judge=server.url, show_progress=False, **options)
