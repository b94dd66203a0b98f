"""A small RAG app on local models: split, index, retrieve six, generate."""

from dataclasses import dataclass
from pathlib import Path

from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from localeval import traceable

DOCUMENTS = Path(__file__).with_name("documents")
RETRIEVED = 6


@dataclass
class Document:
    page_content: str
    metadata: dict[str, str]


def split(folder: Path, chunk_words: int) -> list[Document]:
    chunks = []
    for path in sorted(folder.glob("*.md")):
        for words in (paragraph.split() for paragraph in path.read_text().split("\n\n")[1:]):
            starts = range(0, len(words), chunk_words)
            chunks += [Document(" ".join(words[at : at + chunk_words]), {"source": path.name}) for at in starts]
    return chunks


class App:
    def __init__(self, chunk_words: int, generator: str, folder: Path = DOCUMENTS) -> None:
        self.embedder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        self.tokenizer = AutoTokenizer.from_pretrained(generator)
        self.generator = AutoModelForSeq2SeqLM.from_pretrained(generator)
        self.chunks = split(folder, chunk_words)
        self.index = self.embedder.encode([chunk.page_content for chunk in self.chunks], normalize_embeddings=True)

    @traceable(run_type="retriever")
    def retrieve(self, question: str) -> list[Document]:
        closeness = self.index @ self.embedder.encode(question)
        return [self.chunks[place] for place in closeness.argsort()[::-1][:RETRIEVED]]

    @traceable(run_type="llm")
    def generate(self, question: str, documents: list[Document]) -> str:
        facts = "\n".join(document.page_content for document in documents)
        prompt = self.tokenizer(f"{facts}\n\nGoing by the text above: {question}", return_tensors="pt")
        return self.tokenizer.decode(self.generator.generate(**prompt, max_new_tokens=40)[0], skip_special_tokens=True)

    @traceable()
    def answer(self, inputs: dict[str, str]) -> dict[str, object]:
        documents = self.retrieve(inputs["question"])
        return {"answer": self.generate(inputs["question"], documents), "documents": documents}
