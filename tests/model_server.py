"""A loopback server that speaks the OpenAI chat protocol, with scripted replies."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """An empty cache, a made-up key in place of any real one, and short waits between tries."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    monkeypatch.setenv("AUTOFS_LLM_API_KEY", KEY)
    monkeypatch.setattr("autofs_plugins._llm.client._FIRST_WAIT", 0.01)


@dataclass(frozen=True)
class Say:
    """One response. A bare string or JSON value stands for ``Say(that)``."""

    content: object = ""
    status: int = 200
    finish: str = "stop"
    delay: float = 0.0
    headers: dict = field(default_factory=dict)
    blank_lines: int = 0


def data_of(body):
    """The JSON document in a request's user message."""
    return json.loads(body["messages"][-1]["content"])


def names_in(data):
    return [column["name"] for column in data["columns"]]


def scored(scores):
    """A well-formed reply from (name, score) pairs."""
    return {"scores": [{"name": name, "reason": f"About {name}.", "score": score} for name, score in scores]}


def by_table(table, default=0.0):
    """A model that looks each column's score up."""
    return lambda data: scored((name, table.get(name, default)) for name in names_in(data))


class ModelServer:
    """Answers by each of ``script`` in turn, and by its last from then on. Each takes the request's data."""

    def __init__(self, *script):
        self.script, self.bodies, self.keys = list(script), [], []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                outer.bodies.append(body)
                outer.keys.append(self.headers.get("Authorization"))
                step = outer.script.pop(0) if len(outer.script) > 1 else outer.script[0]
                say = step(data_of(body)) if callable(step) else step
                say = say if isinstance(say, Say) else Say(say)
                time.sleep(say.delay)
                payload = json.dumps(_response(say, body["model"])).encode()
                # A client that timed out has gone.
                with suppress(OSError):
                    self.send_response(say.status)
                    headers = {
                        "Content-Type": "application/json",
                        "Content-Length": len(payload) + say.blank_lines,
                        **say.headers,
                    }
                    for name, value in headers.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    for _ in range(say.blank_lines):
                        self.wfile.write(b"\n")
                        time.sleep(0.05)
                    self.wfile.write(payload)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def asked(self):
        return [data_of(body) for body in self.bodies]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _response(say, model):
    text = say.content if isinstance(say.content, str) else json.dumps(say.content)
    if say.status != 200:
        return {"error": {"message": text, "type": "error"}}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {"index": 0, "finish_reason": say.finish, "message": {"role": "assistant", "content": text}}
        ],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
    }
