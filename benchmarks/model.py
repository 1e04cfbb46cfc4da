"""A scripted model in a process of its own, so that its work is not counted as the host's.

It takes the seconds that it is given for each reply. It runs a prompt that begins with "Run:".
"""

import sys
import time

from agentkernel.testing import Call, Request, ScriptedModel, python


def reply(request: Request) -> Call | str:
    time.sleep(float(sys.argv[1]))
    if request.prompt.startswith("Run:") and not request.step:
        return python(request.prompt.removeprefix("Run:").strip())
    return "Thank you for your message. I have looked into it, and all is in order."


if __name__ == "__main__":
    with ScriptedModel(reply) as model:
        print(model.url, flush=True)
        sys.stdin.read()
