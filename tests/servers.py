"""Our server in a thread, and others' in a process."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx

from hf_relatedness.serving.address import listen, url_of
from hf_relatedness.serving.app import Server, create_app


@contextmanager
def serving(responder, styles=(), api_key=None):
    with listen("127.0.0.1", 0, api_key) as listener:
        server = Server(create_app(responder, styles, api_key=api_key))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, url, variables):
    """Once `url` answers."""
    with subprocess.Popen(command, env=variables) as server:
        try:
            while True:
                assert server.poll() is None, "the server has stopped"
                with suppress(httpx.HTTPError):
                    httpx.get(url).raise_for_status()
                    break
                time.sleep(0.3)
            yield
        finally:
            server.terminate()
