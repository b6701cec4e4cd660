"""For each operation: its data, how each library does it, and how a result is judged."""


def name(*words: str | bool) -> str:
    """Join the parts of a case's name, leaving out those that are false."""
    return " ".join(word for word in words if isinstance(word, str) and word)
