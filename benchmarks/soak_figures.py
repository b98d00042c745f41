"""What a soak has shown so far, as kept in its folder, and the judgement of its memory."""

import json
from base64 import urlsafe_b64encode
from secrets import token_bytes
from statistics import linear_regression

from council.store.atomic import replacing

WARM_UP_RUNS = 3000  # by when a worker's bounded caches of events and writes are full
JUDGED_RUNS = 2000
MOST_MEGABYTES_A_THOUSAND = 3


class Progress:
    """Saved whole after each piece, so a kill loses only the pieces that were under way."""

    def __init__(self, folder, plan):
        self.folder = folder
        fresh = {"plan": plan, "key": urlsafe_b64encode(token_bytes(32)).decode(), "store": None}
        fresh |= {"starts": 0, "pieces": [], "failures": []}
        file = folder / "progress.json"
        self.kept = json.loads(file.read_bytes()) if file.exists() else fresh
        self.pieces = self.kept["pieces"]

    def save(self, **changes):
        self.kept |= changes
        for name, content in (("progress", self.kept), ("figures", self.figures())):
            with replacing(self.folder / f"{name}.json") as draft:
                draft.write_text(json.dumps(content, indent=2) + "\n")

    def fail(self, *failures):
        """For those that belong to no piece."""
        self.save(failures=[*self.kept["failures"], *failures])

    def figures(self):
        total, lives = {}, {}
        for piece in self.pieces:
            total = _added(total, piece["figures"])
            life = lives.setdefault(piece["start"], [])
            runs = piece["figures"]["runs"] + (life[-1][0] if life else 0)
            life.append((runs, piece["megabytes"]))
        broken = [fault for piece in self.pieces for fault in piece["broken"]]
        broken += self.kept["failures"]
        is_done = total.get("runs") == self.kept["plan"]["runs"]
        memory, faults = judge_memory(list(lives.values()), is_done)
        about = {"seed": self.kept["plan"]["seed"], "pieces": len(self.pieces), "done": is_done}
        if total:
            about["runs a second"] = round(total["runs"] / total["seconds"], 2)
            about["faults in all"] = sum(total["faults"].values())
            about["runs in the store"] = self.kept.get("stored")
        return about | total | {"worker memory": memory, "broken": broken + faults}


def judge_memory(lives, is_done):
    """A life is one worker's resident megabytes, each with how many runs the fleet had done."""
    rows, faults = [], []
    for life in lives:
        growth = _growth(life)
        sizes = [size for _, size in life]
        rows.append({"runs": life[-1][0], "MB": sizes, "MB a thousand runs, once warm": growth})
        if growth is not None and growth > MOST_MEGABYTES_A_THOUSAND:
            faults.append(f"A warm worker grew by {growth} MB for every thousand runs.")
    needed = WARM_UP_RUNS + JUDGED_RUNS
    is_judged = any(_growth(life) is not None for life in lives)
    if is_done and not is_judged and sum(row["runs"] for row in rows) >= needed:
        faults.append(f"No worker lived through {needed} runs, so flat memory is not shown.")
    return {"judged": is_judged, "lives": rows}, faults


def _growth(life):
    """Over the later half of a long life, or None if it is too short to tell."""
    runs = life[-1][0]
    warm = [sample for sample in life if sample[0] >= max(WARM_UP_RUNS, runs / 2)]
    if runs < WARM_UP_RUNS + JUDGED_RUNS or len(warm) < 3:
        return None
    return round(1000 * linear_regression(*zip(*warm, strict=True)).slope, 2)


def _added(total, more):
    total = dict(total)
    for name, value in more.items():
        if isinstance(value, dict):
            total[name] = dict(sorted(_added(total.get(name, {}), value).items()))
        elif name.startswith("most "):
            total[name] = max(total.get(name, 0), value)
        else:
            total[name] = round(total.get(name, 0) + value, 6)
    return total
