"""Run a command while llama.cpp serves a model on loopback.

Usage: local_llm_serve.py LLAMA_SERVER MODEL.gguf COMMAND...
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

# The port that recipes/llm4fs/local.yaml names.
PORT = 8417
START_SECONDS = 120


def wait_until_ready(server: subprocess.Popen[bytes], log: Path) -> None:
    # The log is this server's own. A probe of the port could be answered by another program.
    give_up = time.monotonic() + START_SECONDS
    while not all(words in log.read_bytes() for words in (b"model loaded", b"listening on")):
        if server.poll() is not None or time.monotonic() > give_up:
            sys.exit(f"llama-server did not start on port {PORT}. See {log}.")
        time.sleep(0.2)


def main(program: str, model: str, *command: str) -> int:
    # Leave by an exception, so that the server is stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    log = Path(model).with_suffix(".log")
    options = ["--host", "127.0.0.1", "--port", str(PORT), "--ctx-size", "8192", "--parallel", "1"]
    with log.open("wb") as output:
        server = subprocess.Popen([program, "--model", model, *options], stdout=output, stderr=output)
    try:
        wait_until_ready(server, log)
        # The local server gets no real key.
        environment = {name: value for name, value in os.environ.items() if name != "OPENAI_API_KEY"}
        return subprocess.run(command, env=environment).returncode
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
