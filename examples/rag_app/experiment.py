"""Grades two variants of the app, one with whole paragraphs and one with scraps of six words.

python examples/rag_app/experiment.py [GENERATOR]
localeval compare paragraphs scraps
"""

import sys

from app import App

from localeval import Client
from localeval.metrics import correctness, groundedness, relevance, retrieval_relevance

QUESTIONS = {
    "How much does a return ticket cost?": "10 crowns",
    "How soon is the money for a cancelled crossing paid back?": "Within nine working days",
    "Where must bicycles be left?": "On the lower deck",
    "How long does the crossing take in calm weather?": "45 minutes",
    "When does the last boat leave Gull Island?": "At 21:30",
    "In which month is the boat in dry dock?": "February",
    "Which dogs may enter the cabin?": "Only guide dogs",
    "Where can I collect a bag that I left on board?": "At the harbour office",
}

client = Client()
dataset = client.create_dataset(dataset_name="ferry questions")
client.create_examples(
    dataset_id=dataset.id,
    examples=[{"inputs": {"question": asked}, "outputs": {"answer": answer}} for asked, answer in QUESTIONS.items()],
)
generator = sys.argv[1] if len(sys.argv) > 1 else "google/flan-t5-base"
for name, chunk_words in (("paragraphs", 60), ("scraps", 6)):
    results = client.evaluate(
        App(chunk_words, generator).answer,
        data=dataset.name,
        evaluators=[correctness, relevance, groundedness, retrieval_relevance],
        experiment_prefix=name,
        metadata={"chunk_words": chunk_words, "generator": generator},
    )
    print(results.experiment_name, results)
