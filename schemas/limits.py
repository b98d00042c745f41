"""Hard limits. Past one comes a refusal that names it; nothing is cut to fit."""

MAX_MATERIAL_BYTES = 8 * 1024 * 1024
MAX_SPLIT_BYTES = 64 * 1024 * 1024
MIN_PART_KB = 2
MOST_PART_KB = 200
"""Unless more is asked for. Models that can hold more still review it less closely."""
MAX_SPLIT_REVIEWS = 1000
MAX_SPLIT_CALLS = 7500
"""With these two, a split review's history and messages stay within Temporal's limits."""
MAX_REPLY_BYTES = 4 * 1024 * 1024
MAX_JSON_DEPTH = 64
MAX_FINDINGS = 200
MIN_SEATS = 2
MAX_SEATS = 26
USUAL_SEATS = 3
MAX_SNAPSHOT_FILES = 100_000
MAX_SNAPSHOT_BYTES = 2**30
MAX_SNAPSHOT_FILE_BYTES = 2**20
MAX_TURNS = 50
USUAL_TURNS = 12
