"""Installing the peer, and pointing it at the loopback provider."""

import subprocess
import sys
from pathlib import Path

import yaml

from benchmarks.compare.workload import CHAIR, SEATS
from council.worker.config.settings import Settings

NAME, VERSION = "llm-council-core", "0.53.0"


def install():
    folder = Settings.load().cache_dir / f"{NAME}-{VERSION}"
    python, done = folder / "bin" / "python", folder / "installed"
    if not (done.exists() and python.exists()):
        print(f"Installing {NAME} {VERSION} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", f"{NAME}=={VERSION}"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
        done.touch()
    return python


def command(home, url):
    """Its words, to which a brief's path is added, and its whole environment."""
    home.mkdir(exist_ok=True)
    provider = {"enabled": True, "base_url": f"{url}/v1/chat/completions"}
    gateways = {"default": "openrouter", "providers": {"openrouter": provider}}
    (config := home / "peer.yaml").write_text(yaml.safe_dump({"gateways": gateways}))
    env = {
        "HOME": str(home),  # or it would find the user's own settings, and write beside them
        "LLM_COUNCIL_CONFIG": str(config),
        "OPENROUTER_API_KEY": "fake",
        "LLM_COUNCIL_MODELS": ",".join(f"p/{seat}" for seat in SEATS),
        "LLM_COUNCIL_CHAIRMAN": f"p/{CHAIR}",
        "LLM_COUNCIL_OFFLINE": "true",
        "LLM_COUNCIL_TELEMETRY": "off",
        "LLM_COUNCIL_MODEL_INTELLIGENCE": "false",
    }
    return [install(), "-I", Path(__file__).with_name("peer_council.py")], env
