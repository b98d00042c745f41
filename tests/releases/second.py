"""What the second release added or changed, in the form of `first`. Never edit it."""

EXPORTED = ["Chat", "NewChat", "PluginOrder"]

SIGNATURES = {
    "council:Ask": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= prompt context= fold="
    ),
    "council:Chat.ask": ("text models="),
    "council:Chat.send": ("text models= * detach="),
    "council:Chat.fold": (""),
    "council:Chat.start_afresh": (""),
    "council:Chat.add": ("sources * pictures= said="),
    "council:Chat.note": ("said * council="),
    "council:Chat.narrow": ("more"),
    "council:Chat.switch": ("model"),
    "council:Chat.refresh": (""),
    "council:Chat.note_tree": ("tree"),
    "council:Chat.tree_has_moved": (""),
    "council:Chat.fullness": (""),
    "council:Chat.advice": (""),
    "council:Chat.reply": ("number"),
    "council:Chat.follow": ("number"),
    "council:Chat.look": ("number"),
    "council:Chat.why_stuck": (""),
    "council:Chat.resume": (""),
    "council:Chat.stop": (""),
    "council:Chat.tree": (""),
    "council:Council.start": ("order * detach= earlier_routes= before_storing="),
    "council:Council.chat": ("chat"),
    "council:Council.retry": ("run * chair= options= out_dir= beside= detach="),
    "council:Council.follow_up": ("run prompt * context= fold= options= secrets= out_dir= detach="),
    "council:Council.next_round": ("run * detach="),
    "council:Council.runs": ("limit= * search= status= tag= tag_part="),
    "council:Council.stats": (""),
    "council:Council.import_ledger": ("path"),
    "council:Council.tally": ("path * keep="),
    "council:Council.verdict": ("tally decisions="),
    "council:Council.precedents": ("limit= * search="),
    "council:Council.precedent": ("run * forget="),
    "council:Council.encrypt_store": (""),
    "council:Council.rotate_store_key": ("new_key_file"),
    "council:Council.verify_store": (""),
    "council:Decide": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= question context= "
        "specialists= deep= research= evidence= fresh= remember="
    ),
    "council:Fanout": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= prompt context= fold="
    ),
    "council:File": ("* name text pictures="),
    "council:NewChat": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= context= about= finding="
    ),
    "council:Options": (
        "* timeout_seconds= backstop_seconds= max_output_tokens= max_cost= quorum= "
        "grace_seconds= fallbacks= fallback_chair= validate_models= gateway= aliases= "
        "require_approval= patience_seconds= max_turns= effort= efforts= alias_settings="
    ),
    "council:PluginOrder": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= protocol prompt= files= "
        "settings="
    ),
    "council:Review": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= files= prompt= intent= "
        "debate= critic= lenses= extra_review= fail_on= research= evidence= since= full= "
        "branch= split= part_size= team= rules= prompt_is_teams= notes="
    ),
    "council:Run.states": ("* every= quietly="),
    "council:Run.retries": (""),
    "council:Run.resume": ("* detach= max_cost="),
    "council:Run.triage": ("decisions * undo= by="),
    "council:Run.apply": ("ids= * folder= dry_run="),
    "council:Run.view": (""),
    "council:Run.watch": ("attempt"),
    "council:StressTest": (
        "* models= council= chair= options= out_dir= write_folder= tag= secrets= encoding= "
        "pictures= repo= exclude= include= run_id= pack= template= source advice force= lenses="
    ),
    "council.temporal:CouncilHandle.abort": (""),
    "council.temporal:CouncilHandle.result": (""),
    "council.temporal:CouncilPlugin": ("* serve= env="),
    "council.clients.material:gather": ("sources encoding= exclude= include= limit= pictures="),
    "council.clients.material:read_text": ("source limit= decoder="),
    "council.temporal:CouncilResult": ("run_id status verdict= exit_code= error= error_code="),
    "council.temporal:PreparedCouncil": ("run_id workflow_type task_queue store_id request"),
    "council.temporal:execute_council": ("prepared"),
    "council.temporal:prepare_council": ("order env="),
    "council.temporal:start_council": ("prepared"),
    "council.protocols:Contract": ("name reply"),
    "council.protocols:Forecast": (
        "stage model replies_read= optional= rounds= turns= opening_bytes= shortens="
    ),
    "council.protocols:Head": ("label headline tone= prose= scale= figures= cautions="),
    "council.protocols:Item": ("title badges= prose= facts= folded="),
    "council.protocols:Loss": ("* kind channel what why effect remedy="),
    "council.protocols:LossPolicy": ("noun channel effect budget_channel= prose_effect= remedy="),
    "council.protocols:Protocol": (
        "* name flow steps contracts forecast view prelude= settings= has_chair= usual_seats= "
        "fails_gate= check_routes= check_retry= when_too_large= next_step= why_no_calls="
    ),
    "council.protocols:ProtocolSettings": ("*"),
    "council.protocols:Reply": ("* prose="),
    "council.protocols:Section": ("title lede= prose= points= items="),
    "council.protocols:Sitting.step": ("stage step"),
    "council.protocols:Sitting.wave": ("stage brief * then="),
    "council.protocols:Sitting.essential_wave": ("stage brief least * then="),
    "council.protocols:Sitting.has_held": ("stage"),
    "council.protocols:Sitting.stage": ("name"),
    "council.protocols:Sitting.derive": ("stage step"),
    "council.protocols:Sitting.search": ("stage job"),
    "council.protocols:Stage": ("name loss_policy repairs= second_try="),
    "council.protocols:StepContext.text": ("name"),
    "council.protocols:StepContext.settings": ("kind"),
    "council.protocols:StepContext.outcomes": ("stage"),
    "council.protocols:StepContext.rounds": ("stage"),
    "council.protocols:StepContext.last_reply": ("stage kind"),
    "council.protocols:StepContext.artifact_names": ("base"),
    "council.protocols:StepContext.reply": ("outcome kind"),
    "council.protocols:StepContext.replies": ("stage kind"),
    "council.protocols:StepContext.has": ("name"),
    "council.protocols:StepContext.artifact_text": ("name"),
    "council.protocols:StepContext.artifact": ("name kind"),
    "council.protocols:StepContext.keep": ("name value"),
    "council.protocols:StepContext.lose": ("loss"),
    "council.protocols:StepContext.model_of": ("seat portion="),
    "council.protocols:StepContext.ask_seat": (
        "seat prompt contract terms= * role= part= portion="
    ),
    "council.protocols:StepContext.ask_chair": ("prompt contract terms= role="),
    "council.protocols:StepContext.ask": ("leg seat role models prompt contract terms= opening="),
    "council.protocols:fence": ("text kind name="),
    "council.protocols:step": ("name"),
}

FLAGS = {
    "run": (
        "--effort --encoding --evidence --exclude --full --include --max-turns --no-repo "
        "--no-split --no-team --part-size --patience --pictures --repo --research --since "
        "--split"
    ),
    "stress-test": (
        "--effort --encoding --exclude --include --max-turns --no-repo --patience --pictures --repo"
    ),
    "decide": (
        "--effort --encoding --exclude --include --max-turns --no-repo --patience --pictures --repo"
    ),
    "fanout": (
        "--effort --encoding --exclude --include --max-turns --no-repo --patience --pictures --repo"
    ),
    "ask": (
        "--effort --encoding --exclude --include --max-turns --no-repo --patience --pictures --repo"
    ),
    "chat": (
        "--allow-secrets --backstop --chair --context --council --detach --diff --dry-run "
        "--effort --encoding --exclude --fallback --fallback-chair --finding --from-claude "
        "--gateway --grace --include --json --max-cost --max-output-tokens --max-turns --model "
        "--models --no-repo --no-validate-model --on-complete --out-dir --patience --pictures "
        "--plain --quorum --redact-secrets --repo --require-approval --run-id --staged --tag "
        "--timeout --tokens --turns"
    ),
    "continue": ("--context --diff --effort --max-turns --patience --staged"),
    "eval": ("--clones --compare-repo --max-turns --patience --repo"),
    "resume": ("--max-cost"),
    "retry": ("--effort --max-turns --patience"),
    "triage": ("--undo"),
    "apply": ("--dry-run --in --json"),
    "store keygen": (""),
    "store encrypt": ("--json"),
    "store rotate": ("--json"),
    "store verify": ("--json"),
    "setup": ("--repo"),
    "provider add": (
        "--ca-file --deployment --header --header-env --key-command --key-header --key-seconds "
        "--no-pictures --pictures --profile --project --query-env --region"
    ),
    "aliases set": ("--body --effort --max-output-tokens --temperature"),
    "pack save": (
        "--effort --encoding --exclude --include --max-turns --no-debate --no-repo --no-split "
        "--patience --pictures --repo --split"
    ),
    "worker": ("--processes --supervised"),
    "init": ("--team"),
    "github": ("--repo --split --state"),
}

MCP_TOOLS = {
    "council_run": (
        "files= text= diff_repo= diff_base= staged= models= chair= max_cost= out_dir= "
        "redact_secrets= council= encoding= repo= exclude= include= max_turns= effort= efforts= "
        "pictures= tag= run_id= require_approval= prompt= since= full= split= intent= debate= "
        "critic= lenses= research="
    ),
    "council_stress_test": (
        "models= chair= max_cost= out_dir= redact_secrets= council= encoding= repo= exclude= "
        "include= max_turns= effort= efforts= pictures= tag= run_id= require_approval= advice "
        "source= source_file= force= lenses="
    ),
    "council_decide": (
        "files= text= models= chair= max_cost= out_dir= redact_secrets= council= encoding= "
        "repo= exclude= include= max_turns= effort= efforts= pictures= tag= run_id= "
        "require_approval= question specialists= deep= research= evidence= fresh="
    ),
    "council_fanout": (
        "prompt fold= files= text= models= max_cost= out_dir= redact_secrets= council= "
        "encoding= repo= exclude= include= max_turns= effort= efforts= pictures= tag= run_id= "
        "require_approval="
    ),
    "council_ask": (
        "prompt fold= files= text= max_cost= out_dir= redact_secrets= council= encoding= repo= "
        "exclude= include= max_turns= effort= efforts= pictures= tag= run_id= require_approval= "
        "model="
    ),
    "council_continue": (
        "prompt fold= files= text= diff_repo= diff_base= staged= max_cost= out_dir= "
        "redact_secrets= run"
    ),
    "council_chat": ("model= text= files= repo= from_claude= max_cost= redact_secrets="),
    "council_fold": ("run after= seconds="),
    "council_retry": (
        "max_cost= out_dir= run chair= fallback= max_output_tokens= efforts= timeout= backstop= "
        "patience= grace="
    ),
    "council_apply": ("run ids= dry_run="),
}

ROUTES = [
    "GET /new",
    "POST /new/{action}",
    "GET /chats/{chat}",
    "POST /chats/{chat}/{action}",
    "GET /runs/{run}/picture/{name}",
    "GET /runs/{run}/report",
]

ACTION = {
    "inputs": (
        "models council chair fail_on max_cost debate repo split secrets prompt config name "
        "remember upload token"
    ),
    "outputs": ("verdict conclusion degraded run_id folder sarif"),
}
