"""What every contender is given."""

SEATS = ["ada", "bob", "cyd", "dee", "eve"]
CHAIR = "chief"
BRIEF_BYTES = 20_000
REPLY_BYTES = 2_000
TURNS = 40
"""Of a seat that has tools. It reads 2 KB in each."""


def sentence(number):
    return f"Step {number} moves shard {number * 7} to the new cluster and then checks its rows."


def brief(case=0, size=BRIEF_BYTES):
    """Each case differs from its first line on, so that no contender can reuse a reply."""
    steps = "\n".join(map(sentence, range(size // 50)))
    return f"# Migration plan, case {case}\n\n{steps}"[:size]
