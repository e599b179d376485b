"""Drives a terminal over HTTP, with only the standard library. Set TAGENT_URL and TAGENT_API_KEY to those of `tagent serve`."""
import json
import os
import urllib.error
import urllib.request


def call(verb, **fields):
    request = urllib.request.Request(
        f"{os.environ['TAGENT_URL']}/v1/pty/{verb}",
        data=json.dumps(fields).encode(),
        headers={"Authorization": f"Bearer {os.environ['TAGENT_API_KEY']}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise SystemExit("{code}: {error}. {hint}".format(**json.load(error)))


session = call("start")["id"]
try:
    reply = call("run", id=session, command="python3 -q")
    print(reply["state"], reply["prompt"])  # input >>>
    print(call("send", id=session, text="6 * 7")["output"], end="")  # 42
    reply = call("send", id=session, text="exit(3)")
    print(reply["state"], reply["exit_code"])  # done 3
finally:
    call("stop", id=session)
