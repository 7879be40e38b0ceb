"""A model on loopback that keeps every request and always gives the same reply, in three vendors' protocols."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Understood."


def gemini() -> list[object]:
    candidate = {"content": {"role": "model", "parts": [{"text": REPLY}]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}]


def responses(number: int) -> list[object]:
    content = [{"type": "output_text", "text": REPLY}]
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    ]


def chat_completions(number: int) -> list[object]:
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return [
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", "content": REPLY}}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage},
    ]


class MockModel(ThreadingHTTPServer):
    """It is also the hosts' proxy and package registry, and as those it refuses everything."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        self.server.requests.append(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
        number = len(self.server.requests)
        if "streamGenerateContent" in self.path:
            events = gemini()
        elif self.path.endswith("/responses"):
            events = responses(number)
        elif self.path.endswith("/chat/completions"):
            events = chat_completions(number)
        else:
            return self.do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())
        if self.path.endswith("/chat/completions"):
            self.wfile.write(b"data: [DONE]\n\n")
        return None

    def do_GET(self) -> None:
        self.send_error(404)

    def do_CONNECT(self) -> None:
        self.send_error(403)

    def log_message(self, format: str, *args: object) -> None:
        pass
