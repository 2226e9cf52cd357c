"""A bare voice assistant, to set edgesoak's figures against.

voice.py LISTEN_PORT ANSWER_PORT SPEAK_PORT CLIP TURNS   prints each turn's ms to the first audio, and its answer
"""

import http.client
import json
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

WAV_HEADER_BYTES = 44


def post(port: int, route: str, body: bytes, content_type: str = "application/json") -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", route, body, {"Content-Type": content_type, "Connection": "close"})
    reply = connection.getresponse()
    if reply.status != 200:
        raise SystemExit(f"{route}: HTTP {reply.status}")
    return reply


def speak(port: int, text: str) -> float:
    """Returns when the first sample came."""
    reply = post(port, "/synthesize", json.dumps({"text": text.strip()}).encode())
    reply.read(WAV_HEADER_BYTES + 2)
    first = time.monotonic()
    reply.read()
    return first


def turn(ports: list[int], form: bytes, speaker: ThreadPoolExecutor) -> tuple[float, str]:
    start = time.monotonic()
    heard = json.load(post(ports[0], "/v1/audio/transcriptions", form, "multipart/form-data; boundary=edge"))["text"]
    question: dict[str, Any] = {
        "messages": [{"role": "user", "content": heard.strip()}],
        "stream": True,
        "max_tokens": 16,
        "temperature": 0,
        "cache_prompt": False,
    }
    spoken: list[Future[float]] = []
    sentence = answer = ""
    for line in post(ports[1], "/v1/chat/completions", json.dumps(question).encode()):
        if line.startswith(b"data: {"):
            sentence += json.loads(line[6:])["choices"][0]["delta"].get("content") or ""
        if sentence.endswith((".", "!", "?")) or (line.startswith(b"data: [DONE]") and sentence.strip()):
            spoken.append(speaker.submit(speak, ports[2], sentence))
            sentence, answer = "", answer + sentence
    firsts = [future.result() for future in spoken]
    return 1000 * (firsts[0] - start), " ".join(answer.split())


def main() -> None:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="clip.wav"\r\n\r\n'
    form = head + Path(sys.argv[4]).read_bytes() + b"\r\n--edge--\r\n"
    with ThreadPoolExecutor(1) as speaker:
        for _ in range(int(sys.argv[5])):
            print(*turn([int(port) for port in sys.argv[1:4]], form, speaker))


if __name__ == "__main__":
    main()
