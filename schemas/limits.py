"""Hard limits. Past one comes a refusal that names it; nothing is cut to fit."""

MAX_MATERIAL_BYTES = 8 * 1024 * 1024
MAX_REPLY_BYTES = 4 * 1024 * 1024
MAX_JSON_DEPTH = 64
MAX_FINDINGS = 200
MIN_SEATS = 2
MAX_SEATS = 26
USUAL_SEATS = 3
