"""A model that follows a script, for the real agent CLIs to talk to on loopback.

    model.py SCRIPT REQUESTS ROOT

It prints its URL, serves until its stdin closes, and appends the body of each request that took a
step to the file REQUESTS. It speaks the Anthropic, Gemini and both OpenAI protocols. An OTLP
export goes to the same file, as "otlp HEX".

SCRIPT is a JSON list of steps, taken in order by the requests that offer tools. The last repeats.

    say      the text of the answer
    call     [name, input] of a tool to call; a string input is a free-form call
    fail     "login", "rate", "quota" or "server": the provider's error, in place of an answer
    hang     true: never answer

$ROOT in a step stands for the text of the file ROOT.

Every answer costs 1000 input tokens, 200 of them cached, and 50 output tokens.
"""

import contextlib
import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

INPUT, CACHED, OUTPUT = 1000, 200, 50
RETRY_AFTER_SECONDS = 7


def fresh(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def halves(text):
    """Text comes in pieces, as it does from a real model."""
    return text[: len(text) // 2], text[len(text) // 2 :]


class Anthropic:
    FAILURES = {
        "login": (401, "authentication_error", "invalid x-api-key"),
        "rate": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "quota": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        "server": (500, "api_error", "Internal server error"),
    }

    def error(self, _status, kind, message):
        return {"type": "error", "error": {"type": kind, "message": message}}

    def answer(self, model, say, call):
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": fresh("msg"), "type": "message", "role": "assistant", "model": model}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        blocks = []
        if say:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": t} for t in halves(say)]))
        if call:
            opening = {"type": "tool_use", "id": fresh("toolu"), "name": call[0], "input": {}}
            blocks.append((opening, [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
        for index, (opening, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if call else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


class OpenAi:
    FAILURES = {
        "login": (401, "invalid_api_key", "Incorrect API key provided."),
        "rate": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "quota": (429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details."),
        "server": (500, "server_error", "The server had an error while processing your request."),
    }

    def error(self, _status, kind, message):
        return {"error": {"message": message, "type": kind, "code": kind}}


class Chat(OpenAi):
    def answer(self, model, say, call):
        head = {"id": fresh("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
        deltas = [{"content": piece} for piece in halves(say)] if say else []
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            deltas.append({"tool_calls": [{"index": 0, "id": fresh("call"), "type": "function", "function": function}]})
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}
        usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        yield head | {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": CACHED}},
        }
        yield "[DONE]"


class Responses(OpenAi):
    def answer(self, model, say, call):
        response = {"id": fresh("resp"), "model": model}
        yield {"type": "response.created", "response": response}
        items = []
        if say:
            items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say}]})
        if call and isinstance(call[1], str):
            items.append({"type": "custom_tool_call", "call_id": fresh("call"), "name": call[0], "input": call[1]})
        elif call:
            items.append({"type": "function_call", "call_id": fresh("call"), "name": call[0], "arguments": json.dumps(call[1])})
        for index, item in enumerate(items):
            yield {"type": "response.output_item.done", "output_index": index, "item": item | {"id": fresh("item")}}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini:
    FAILURES = {
        "login": (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
        "rate": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
        "quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details."),
        "server": (500, "INTERNAL", "An internal error has occurred."),
    }

    def error(self, status, kind, message):
        error = {"code": status, "status": kind, "message": message}
        if "billing" in message:
            violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]
        return {"error": error}

    def answer(self, _model, say, call):
        parts = [{"text": piece} for piece in halves(say)] if say else []
        if call:
            parts.append({"functionCall": {"name": call[0], "args": call[1]}})
        for part in parts[:-1]:
            yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
        yield {
            "candidates": [{"content": {"role": "model", "parts": parts[-1:]}, "finishReason": "STOP"}],
            "usageMetadata": usage | {"cachedContentTokenCount": CACHED},
        }


PROTOCOLS = {
    "/messages": Anthropic(),
    "/chat/completions": Chat(),
    "/responses": Responses(),
    ":streamGenerateContent": Gemini(),
}


class Script:
    def __init__(self, steps, requests, root_file):
        self.steps, self.requests, self.root_file = steps, requests, root_file
        self.lock = threading.RLock()

    def take(self, request):
        # A request with no tools is the CLI's own business, such as a title for the conversation.
        if not request.get("tools"):
            return {"say": "Untitled"}
        with self.lock:
            self.log(json.dumps(request))
            step = self.steps.pop(0) if self.steps[1:] else self.steps[0]
        return json.loads(re.sub(r"\$ROOT", lambda _: self.root_file.read_text(), json.dumps(step)))

    def log(self, line):
        with self.lock:
            print(line, file=self.requests, flush=True)


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        # A CLI that is stopped hangs up.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = b"".join(self.chunks())
        path = self.path.partition("?")[0]
        if path.endswith("/v1/traces"):
            self.server.script.log(f"otlp {body.hex()}")
            return self.reply(200, "application/json", "{}", {})
        protocol = next((known for ending, known in PROTOCOLS.items() if path.endswith(ending)), None)
        if protocol is None:
            return self.send_error(404)
        request = json.loads(body)
        step = self.server.script.take(request)
        if step.get("hang"):
            threading.Event().wait()
        if "fail" in step:
            failure = protocol.FAILURES[step["fail"]]
            headers = {"Retry-After": RETRY_AFTER_SECONDS} if step["fail"] == "rate" else {}
            return self.reply(failure[0], "application/json", json.dumps(protocol.error(*failure)), headers)
        events = protocol.answer(request.get("model"), step.get("say"), step.get("call"))
        self.reply(200, "text/event-stream", "".join(map(server_sent, events)), {})

    def chunks(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while length := int(self.rfile.readline(), 16):
            yield self.rfile.read(length + 2)[:length]

    def reply(self, status, content_type, text, headers):
        body = text.encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": content_type, "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def main(script_path, requests_path, root_path):
    with open(script_path) as script, open(requests_path, "a") as requests:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.script = Script(json.load(script), requests, Path(root_path))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
