"""As much of the Hub's HTTP API as the real client needs to push and pull, in memory."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_for_tests"
NEW_SPACE = b"""---
title: Space
sdk: gradio
pinned: false
---

Check out the configuration reference at https://huggingface.co/docs/hub/spaces-config-reference
"""


@dataclass
class Repo:
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)
    branches: dict[str, "Repo"] = field(default_factory=dict)

    def at(self, revision):
        return next((own for name, own in self.branches.items() if revision in (name, own.commit)), self)

    @property
    def commit(self):
        return digest(repr(sorted((name, digest(content)) for name, content in self.files.items())).encode())


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return self.answer({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked.get('organization') or 'me'}/{asked['name']}"
            files = {".gitattributes": b""} | ({"README.md": NEW_SPACE} if asked.get("type") == "space" else {})
            is_private = asked.get("private") or asked.get("visibility") == "private"
            self.server.repos.setdefault(name, Repo(is_private, files))
            return self.answer({"url": f"{self.server.url}/{'spaces/' * (asked.get('type') == 'space')}{name}"})
        name, action, revision = re.fullmatch(r"/api/\w+/([^/]+/[^/]+)/(\w+)/(\w+)", path).groups()
        if action == "preupload":
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [{"path": file["path"], **modes} for file in json.loads(body)["files"]]})
        repo = self.server.repos[name].at(revision)
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "header" and line["value"].get("parentCommit", repo.commit) != repo.commit:
                return self.answer({"error": "A commit has happened since"}, 412)
            if line["key"] == "file":
                repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del repo.files[line["value"]["path"]]
        return self.answer({"commitUrl": f"{self.server.url}/{name}/commit/{repo.commit}", "commitOid": repo.commit})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        found = re.fullmatch(r"(?:/api/\w+|/spaces)?/([^/]+/[^/]+)(?:/(resolve|tree|revision)/([^/]+)/?(.*))?", path)
        if not found or (repo := self.server.repos.get(found[1])) is None:
            return self.answer({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        repo = repo.at(found[3])
        headers, inside = {"X-Repo-Commit": repo.commit}, found[4] or ""
        files = {name: content for name, content in repo.files.items() if name.startswith(inside)}
        if found[2] == "tree" and files:
            return self.answer(
                [{"type": "file", "path": n, "size": len(c), "oid": digest(c)} for n, c in files.items()]
            )
        if found[2] in (None, "revision"):
            return self.answer({"id": found[1], "sha": repo.commit, "siblings": [{"rfilename": n} for n in files]})
        if inside not in files:
            return self.answer({"error": "Entry not found"}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        return self.answer(files[inside], 200, headers | {"ETag": f'"{digest(files[inside])}"'})

    do_HEAD = do_GET

    def answer(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass
