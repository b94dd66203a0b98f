"""Opens the port of one of our own servers."""

import socket

from localeval.core.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port.") from None


def address_of(listener: socket.socket, host: str) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{listener.getsockname()[1]}"
