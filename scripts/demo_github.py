"""Just enough of GitHub, on loopback, for `rolemux pr`. A pull request's address shows its text."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPOSITORY = "demo/splitbill"


class DemoGitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pulls = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, sent):
        """JSON for the API, text for a browser, or None."""
        route, number = re.fullmatch(r"(.*?)(\d*)", path.replace(f"/{REPOSITORY}", "")).groups()
        pull = self.pulls.get(number)
        sent |= {end: {"ref": sent[end]} for end in ("base", "head") if end in sent}
        match method, route:
            case "GET", "/api/v3/repos":
                return {"full_name": REPOSITORY, "default_branch": "main"}
            case "GET", "/api/v3/repos/pulls":
                return list(self.pulls.values())
            case "POST", "/api/v3/repos/pulls":
                number = len(self.pulls) + 1
                url = f"{self.url}/{REPOSITORY}/pull/{number}"
                self.pulls[str(number)] = {"number": number, "html_url": url, "state": "open", **sent}
                return self.pulls[str(number)]
            case "PATCH", "/api/v3/repos/pulls/" if pull:
                pull.update(sent)
                return pull
            case "GET", "/pull/" if pull:
                return f"{pull['title']}\n\n{pull['body']}\n"


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        answer = self.server.answer(self.command, self.path.partition("?")[0], sent)
        self.send_response(404 if answer is None else 200)
        if answer is None:
            answer = {"message": "The demo's stand-in for GitHub serves only `rolemux pr`"}
        is_text = isinstance(answer, str)
        self.send_header("Content-Type", "text/plain; charset=utf-8" if is_text else "application/json")
        self.end_headers()
        self.wfile.write((answer if is_text else json.dumps(answer)).encode())

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *_):
        pass
