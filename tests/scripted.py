"""Models whose replies a test writes: one in this process, and an OpenAI-compatible server on loopback."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jaxrl_select.chat.asking import Usage


class ScriptedRespondent:
    """`reply(prompt)` gives the text. Each prompt is asked once, and a word counts as a token."""

    def __init__(self, reply):
        self.reply, self.prompts, self.usage, self.identity = reply, [], Usage(), {"served_model": "scripted"}

    def ask(self, prompts):
        self.prompts += prompts
        texts = list(map(self.reply, prompts))
        self.usage.requests += len(texts)
        self.usage.completion_tokens += sum(len(text.split()) for text in texts)
        return [p.read(text, len(text.split()), True, "scripted") for p, text in zip(prompts, texts, strict=True)]

    def cache_share(self, tokens):
        return 0.0

    def start(self, prompts):
        return lambda: self.ask(prompts)


@dataclass
class Raw:
    """A response as it is sent. One that stalls sends blank lines until the client gives up."""

    status: int = 200
    text: str = ""
    headers: dict = field(default_factory=dict)
    stalls: bool = False


class ScriptedServer(ThreadingHTTPServer):
    """`reply(body)` gives the content, or a message (perhaps with a `finish_reason`), or a `Raw` response.

    `requests` has the body of each completion asked for, and `headers` their headers.
    """

    request_queue_size = 128

    def __init__(self, reply, models=("scripted",)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.models, self.requests, self.headers = reply, models, [], []
        self.url, self.closing = f"http://127.0.0.1:{self.server_port}/v1", threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(Raw(text=json.dumps({"data": [{"id": name} for name in self.server.models]})))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        reply = self.server.reply(body)
        self.send(reply if isinstance(reply, Raw) else _completion(reply))

    def send(self, raw):
        with contextlib.suppress(ConnectionError):
            self.send_response(raw.status)
            for name, value in {"Content-Type": "application/json", **raw.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            while raw.stalls and not self.server.closing.wait(0.02):
                self.wfile.write(b"\n")
            self.wfile.write(raw.text.encode())

    def log_message(self, *_):
        pass


def _completion(reply):
    message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
    choice = {"index": 0, "finish_reason": message.pop("finish_reason", "stop"), "message": message}
    usage = {"prompt_tokens": 10, "completion_tokens": len((message.get("content") or "").split()) + 1}
    return Raw(text=json.dumps({"model": "scripted-1", "choices": [choice], "usage": usage}))
