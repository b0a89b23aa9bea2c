"""The real server, in a thread."""

import threading
from contextlib import contextmanager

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
