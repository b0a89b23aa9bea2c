"""Where the server listens."""

import ipaddress
import socket
from importlib.util import find_spec

from hf_relatedness.base.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int, api_key: str | None) -> socket.socket:
    """Everything that can be refused before a model is loaded."""
    if not (api_key or is_loopback(host)):
        raise InputError(f"others can reach {host or 'every address'}, so give --api-key, or HF_RELATEDNESS_API_KEY")
    if not all(map(find_spec, ("gradio", "fastapi", "uvicorn"))):
        raise InputError('serving needs the "serve" extra: pip install "gradio>=6.34,<7" fastapi uvicorn')
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}; try another --port") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
