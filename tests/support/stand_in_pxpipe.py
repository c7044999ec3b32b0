"""Stands in for pxpipe: its variables, its greeting and its log. It forwards requests, and makes no image."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class Forwarder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.split("?")[0]
        upstream = os.environ["ANTHROPIC_UPSTREAM" if path.endswith("/messages") else "OPENAI_UPSTREAM"]
        headers = {name.lower(): value for name, value in self.headers.items()} | {"via": f"{os.getpid()}"}
        if key := os.environ.get("OPENAI_API_KEY"):
            headers["authorization"] = f"Bearer {key}"
        try:
            response = urlopen(Request(upstream + self.path, body, headers))
        except HTTPError as error:
            response = error
        self.send_response(response.status)
        for name in ("content-type", "content-length"):
            self.send_header(name, response.headers[name])
        self.end_headers()
        self.wfile.write(response.read())
        eligible = json.loads(body)["model"] in os.environ.get("PXPIPE_MODELS", "").split(",")
        outcome = {"compressed": True, "image_count": 2} if eligible else {"reason": "unsupported_model"}
        with open(os.environ["PXPIPE_LOG"], "a") as log:
            print(
                json.dumps({"method": "POST", "path": path, "status": response.status, **outcome}), file=log
            )


if __name__ == "__main__":
    host, port = os.environ["HOST"], int(os.environ["PORT"])
    with HTTPServer((host, port), Forwarder) as server:
        print(f"[pxpipe] listening on http://{host}:{port}", flush=True)
        server.serve_forever()
