"""A scripted `codex`. $CODEX_SCRIPT says how it misbehaves, and $CODEX_LOG records each call."""

import json
import os
import sys
import time
from pathlib import Path

from support.servers import answer_to

arguments, script = sys.argv[1:], os.environ.get("CODEX_SCRIPT")
home = Path(os.environ["CODEX_HOME"])
if "--help" in arguments:
    print("Usage: codex exec", "" if script == "old" else "--ignore-user-config")
    sys.exit()
if arguments == ["login", "status"]:
    sys.exit(script or 0)
prompt = sys.stdin.read()  # like the real one, this hangs on a pipe that is left open


def option(name):
    return Path(arguments[arguments.index(name) + 1])


call = {
    "arguments": arguments,
    "folder": [file.name for file in option("--cd").iterdir()],
    "home": {file.name: file.read_text() for file in home.iterdir()},
    "server": os.environ.get("OPENAI_BASE_URL"),
    "schema": json.loads(option("--output-schema").read_text()),
}
with Path(os.environ["CODEX_LOG"]).open("a") as log:
    print(json.dumps(call), file=log)

print("ERROR a harmless line on stderr", file=sys.stderr)
match (script or "").split(": ", 1):
    case ["hang"]:
        time.sleep(60)
    case ["renew"]:
        (home / "new").write_text("renewed")
        (home / "new").replace(home / "auth.json")
    case ["recover", message]:
        print(json.dumps({"type": "error", "message": message}))
    case ["error", message]:
        print(json.dumps({"type": "error", "message": message}))
        sys.exit()
    case ["linger", message]:
        print(json.dumps({"type": "error", "message": message}), flush=True)
        time.sleep(60)
    case _ if script:
        print(json.dumps({"type": "turn.failed", "error": {"message": script}}))
        sys.exit(1)
answer = answer_to(json.loads(prompt.splitlines()[-1]))
option("--output-last-message").write_text(json.dumps(answer))
print(json.dumps({"type": "turn.completed", "usage": {"input_tokens": 9900, "output_tokens": 5}}))
