#!/usr/bin/env python3
"""An example product: it searches a manual, then asks the server and shows the answer."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from marks import mark


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def search(question: str) -> str:
    """Return the manual's paragraph that shares the most words with the question."""
    paragraphs = Path(__file__).with_name("manual.txt").read_text().split("\n\n")
    return max(paragraphs, key=lambda paragraph: len(words(paragraph) & words(question)))


def generate(server: str, prompt: str, max_tokens: int, request: str) -> Iterator[str]:
    """Yield the answer's pieces as they arrive, and mark the server's token counts."""
    body = {
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    post = urllib.request.Request(
        server + "/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(post) as reply:
        for line in reply:
            if line.startswith(b"data: [DONE]"):
                return
            if line.startswith(b"data: "):
                event = json.loads(line[len(b"data: ") :])
                if "error" in event:
                    raise OSError(f"the server failed: {event['error']}")
                if usage := event.get("usage"):
                    mark(request, "tokens", usage["completion_tokens"], usage["prompt_tokens"])
                for choice in event["choices"]:
                    if text := choice["delta"].get("content"):
                        yield text
    raise OSError("the server's reply was cut short")


def answer(
    request: str, question: str, server: str, max_tokens: int, show: Callable[[str], None], search_delay: float
) -> None:
    start = time.monotonic_ns()
    passage = search(question)
    time.sleep(search_delay)
    mark(request, "span", "retrieval", start, time.monotonic_ns())

    prompt = f"From the manual: {passage}\n\nQuestion: {question}"
    for count, text in enumerate(generate(server, prompt, max_tokens, request)):
        show(text)
        if count == 0:
            mark(request, "first_visible", time.monotonic_ns())


def run_once(search_delay: float) -> None:
    def show(text: str) -> None:
        print(text, end="", flush=True)

    env = os.environ
    request, max_tokens = env.get("EDGESOAK_REQUEST_ID", ""), int(env.get("EDGESOAK_MAX_TOKENS", "128"))
    server = env.get("EDGESOAK_SERVER_URL", "http://127.0.0.1:8080")
    answer(request, sys.stdin.read(), server, max_tokens, show, search_delay)


def run_resident(search_delay: float) -> None:
    def say(**fields: object) -> None:
        print(json.dumps(fields), flush=True)

    def serve(request: str, question: str, server: str, max_tokens: int) -> None:
        try:
            answer(request, question, server, max_tokens, lambda text: say(id=request, text=text), search_delay)
            say(id=request, done=True)
        except OSError as error:
            say(id=request, error=str(error))

    say(ready=True)
    for line in sys.stdin:
        asked = json.loads(line)
        serve(asked["id"], asked["prompt"], asked["server_url"], asked["max_tokens"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resident", action="store_true", help="answer many requests, a JSON line each")
    parser.add_argument("--search-delay", type=float, default=0, help="seconds that stand in for a larger index")
    options = parser.parse_args()
    (run_resident if options.resident else run_once)(options.search_delay)
