"""A scripted `codex`. $CODEX_SCRIPT says how it misbehaves, and $CODEX_LOG records each call."""

import json
import os
import sys
import time
from pathlib import Path

from support.servers import answer_to

arguments, script = sys.argv[1:], os.environ.get("CODEX_SCRIPT")
prompt = sys.stdin.read()  # like the real one, this hangs on a pipe that is left open


def option(name):
    return Path(arguments[arguments.index(name) + 1])


call = {
    "arguments": arguments,
    "folder": [file.name for file in option("--cd").iterdir()],
    "schema": json.loads(option("--output-schema").read_text()),
}
with Path(os.environ["CODEX_LOG"]).open("a") as log:
    print(json.dumps(call), file=log)

print("ERROR a harmless line on stderr", file=sys.stderr)
if script == "hang":
    time.sleep(60)
elif script:
    print(json.dumps({"type": "turn.failed", "error": {"message": script}}))
    sys.exit(1)
answer = answer_to(json.loads(prompt.splitlines()[-1]))
option("--output-last-message").write_text(json.dumps(answer))
print(json.dumps({"type": "turn.completed", "usage": {"input_tokens": 9900, "output_tokens": 5}}))
