"""What the first release offered to programs. Never edit it: a later release adds a file."""

EXPORTED = [
    "Ask",
    "Council",
    "CouncilError",
    "Decide",
    "DecisionEntry",
    "Fanout",
    "File",
    "GitChange",
    "Options",
    "Review",
    "Run",
    "StressTest",
]

# `*` stands before the parameters that can only be named, and `=` marks a default.
SIGNATURES = {
    "council:Ask": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= run_id= pack= "
        "template= prompt context= fold="
    ),
    "council:Council": "env= * notify= confirm=",
    "council:CouncilError": "code message hint",
    "council:Decide": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= run_id= pack= "
        "template= question context= specialists= deep= research= evidence= fresh= remember="
    ),
    "council:DecisionEntry": "* id decision applied= duplicate_of= tier_override= note=",
    "council:Fanout": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= run_id= pack= "
        "template= prompt context= fold="
    ),
    "council:File": "* name text",
    "council:GitChange": "base= staged= repo= head=",
    "council:Options": (
        "* timeout_seconds= backstop_seconds= max_output_tokens= max_cost= quorum= "
        "grace_seconds= fallbacks= fallback_chair= validate_models= gateway= aliases= "
        "require_approval="
    ),
    "council:Review": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= run_id= pack= "
        "template= files= prompt= intent= debate= critic= lenses= extra_review= fail_on="
    ),
    "council:Run": "session events",
    "council:StressTest": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= run_id= pack= "
        "template= source advice force= lenses="
    ),
    "council:Council.start": "order * detach=",
    "council:Council.dry_run": "order",
    "council:Council.attach": "run",
    "council:Council.retry": "run * chair= options= out_dir= detach=",
    "council:Council.follow_up": "run prompt * fold= options= secrets= out_dir= detach=",
    "council:Council.runs": "limit= * search= status= tag=",
    "council:Council.spend": "* since= group_by= model= failed=",
    "council:Council.restore": "run",
    "council:Run.events": "",
    "council:Run.result": "* resume=",
    "council:Run.status": "",
    "council:Run.resume": "* detach=",
    "council:Run.abort": "",
    "council:Run.approve": "answer note= by= * draft= detach=",
    "council:Run.verdict": "",
    "council:Run.triage": "decisions",
    "council:Run.read": "name",
    "council:Run.rebuild": "out_dir=",
    "council.clients.material:gather": "sources",
    "council.clients.material:read_file": "source",
    "council.clients.material:read_text": "source limit=",
    "council.clients.material:title_of": "material",
    "council.clients.material:name_of": "source",
    "council.clients.material:Transcript": "path",
    "council.clients.material:Gathered": "material notes",
    "council.rules.secrets:Screened": "files notes",
    "council.rules.secrets:screen": "files policy",
    "council.rules.secrets:redact": "text",
    "council.rules.secrets:holds_secret": "text",
}

FLAGS = {
    "demo": "--detach --json --on-complete --out-dir --plain --require-approval",
    "run": (
        "--allow-secrets --artifact --backstop --chair --claude-review --council --critic "
        "--debate --detach --diff --dry-run --extra-review --fail-on --fallback "
        "--fallback-chair --gateway --grace --intent --json --lenses --max-cost "
        "--max-output-tokens --model --models --no-debate --no-validate-model --on-complete "
        "--out-dir --pack --plain --prompt --prompt-file --quorum --redact-secrets "
        "--require-approval --run-id --staged --tag --template --timeout --var"
    ),
    "stress-test": (
        "--advice --allow-secrets --backstop --chair --council --detach --dry-run --fallback "
        "--fallback-chair --force --gateway --grace --json --lens --lenses --max-cost "
        "--max-output-tokens --model --models --no-validate-model --on-complete --out-dir "
        "--plain --quorum --redact-secrets --require-approval --run-id --tag --timeout"
    ),
    "decide": (
        "--allow-secrets --backstop --chair --context --council --deep --detach --dry-run "
        "--evidence --fallback --fallback-chair --fresh --gateway --grace --json --max-cost "
        "--max-output-tokens --model --models --no-validate-model --on-complete --out-dir "
        "--plain --quorum --redact-secrets --remember --require-approval --research --run-id "
        "--specialists --tag --timeout"
    ),
    "fanout": (
        "--allow-secrets --artifact --backstop --chair --context --council --detach --diff "
        "--dry-run --fallback --fallback-chair --fold --gateway --grace --json --max-cost "
        "--max-output-tokens --model --models --no-validate-model --on-complete --out-dir "
        "--pack --plain --prompt --prompt-file --quorum --redact-secrets --require-approval "
        "--run-id --staged --tag --template --timeout --var"
    ),
    "ask": (
        "--allow-secrets --artifact --backstop --chair --context --council --detach --diff "
        "--dry-run --fallback --fallback-chair --fold --gateway --grace --json --max-cost "
        "--max-output-tokens --model --models --no-validate-model --on-complete --out-dir "
        "--pack --plain --prompt --prompt-file --quorum --redact-secrets --require-approval "
        "--run-id --staged --tag --template --timeout --var"
    ),
    "continue": (
        "--allow-secrets --backstop --detach --fold --gateway --json --max-cost "
        "--max-output-tokens --no-validate-model --on-complete --out-dir --plain "
        "--redact-secrets --timeout"
    ),
    "eval": (
        "--allow-secrets --backstop --chair --council --critic --debate --dry-run --gateway "
        "--json --lenses --max-cost --max-output-tokens --model --models --no-validate-model "
        "--parallel --redact-secrets --retry --timeout --trial"
    ),
    "list": "--all --json --limit --search --status --tag",
    "status": "--json",
    "watch": "--json --plain --ui",
    "read": "--json",
    "resume": "--detach --json --on-complete --plain",
    "abort": "--json",
    "retry": (
        "--backstop --chair --detach --fallback --fallback-chair --gateway --grace --json "
        "--max-cost --max-output-tokens --no-validate-model --on-complete --out-dir --plain "
        "--quorum --require-approval --timeout"
    ),
    "rebuild": "--from-history --json --out-dir",
    "approve": "--as --by --detach --draft --json --note --on-complete --plain",
    "triage": "--all --decisions --json",
    "ui": "--json --no-open --port",
    "validate": "--json",
    "tally": "--json --no-ledger",
    "verdict": "--decisions --json --out -o",
    "report": "--html --json --md --out --sarif -o",
    "stats": "--import --json",
    "spend": "--failed --group-by --json --model --since",
    "precedents list": "--json --limit --search",
    "precedents show": "--json",
    "precedents forget": "--json",
    "prune": "--dry-run --json --older-than",
    "delete": "--json",
    "setup": "--chair --council --gateway --json --key --max-cost --models",
    "key": "--json --no-check",
    "key list": "--json",
    "key remove": "--json",
    "key rm": "--json",
    "provider add": (
        "--context --input-price --json --key-env --no-structured-output --output-price "
        "--preset --url --wire"
    ),
    "provider list": "--json",
    "provider test": "--json",
    "provider remove": "--json",
    "provider rm": "--json",
    "models": "--check --download --json --refresh --search",
    "aliases": "--json",
    "aliases list": "--json",
    "aliases set": "--json --no-validate-model --pin",
    "aliases remove": "--json",
    "aliases rm": "--json",
    "preset save": "--chair --default --json --model --models --no-validate-model",
    "preset list": "--json",
    "preset show": "--json",
    "preset remove": "--json",
    "preset rm": "--json",
    "pack save": (
        "--allow-secrets --backstop --chair --council --critic --debate --description --detach "
        "--dry-run --fail-on --fallback --fallback-chair --from-run --gateway --grace --intent "
        "--json --kind --lenses --max-cost --max-output-tokens --model --models "
        "--no-validate-model --on-complete --out-dir --pack-version --plain --quorum "
        "--redact-secrets --require-approval --run-id --tag --template --timeout"
    ),
    "pack list": "--json",
    "pack show": "--json",
    "pack remove": "--json",
    "pack rm": "--json",
    "template list": "--json",
    "template show": "--json",
    "doctor": "--fix --json",
    "engine start": "--json --ui",
    "engine status": "--json",
    "engine stop": "--force --json",
    "worker": "--drain --health-host --health-port --json",
    "mcp": "",
    "init": "--dry-run --force --json --only --project",
    "github": (
        "--chair --config --council --debate --fail-on --gate-only --json --max-cost --models "
        "--name --out-dir --prompt --secrets"
    ),
}

MCP_TOOLS = {
    "council_run": (
        "files= text= models= chair= max_cost= redact_secrets= out_dir= council= tag= run_id= "
        "require_approval= prompt= diff_repo= diff_base= staged= intent= debate= critic= "
        "lenses="
    ),
    "council_stress_test": (
        "models= chair= max_cost= redact_secrets= out_dir= council= tag= run_id= "
        "require_approval= advice source= source_file= force= lenses="
    ),
    "council_decide": (
        "files= text= models= chair= max_cost= redact_secrets= out_dir= council= tag= run_id= "
        "require_approval= question specialists= deep= research= evidence= fresh="
    ),
    "council_fanout": (
        "prompt fold= files= text= models= max_cost= redact_secrets= out_dir= council= tag= "
        "run_id= require_approval="
    ),
    "council_ask": (
        "prompt fold= files= text= max_cost= redact_secrets= out_dir= council= tag= run_id= "
        "require_approval= model="
    ),
    "council_continue": "prompt fold= max_cost= redact_secrets= out_dir= run",
    "council_status": "run",
    "council_wait": "run seconds=",
    "council_read": "run name= offset= limit=",
    "council_list": "limit= search= status= tag=",
    "council_resume": "run",
    "council_abort": "run",
    "council_tally": "offset= out= file",
    "council_verdict": "offset= out= run= tally_file=",
    "council_stats": "",
    "council_spend": "days= group_by= model=",
    "council_guide": "",
}

ROUTES = [
    "GET /",
    "GET /insights",
    "GET /static/{name}",
    "GET /runs/{run}",
    "GET /runs/{run}/detail/{anchor}",
    "GET /runs/{run}/text/{anchor}",
    "GET /runs/{run}/file/{name}",
    "POST /runs/{run}/do/{action}",
    "GET /runs/{run}/{tab}",
]

ACTION = {
    "inputs": (
        "models council chair fail_on max_cost debate secrets prompt config name upload token"
    ),
    "outputs": "verdict conclusion degraded run_id folder sarif",
}
