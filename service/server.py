"""Runs the HTTP interface under uvicorn."""

import gc
import ipaddress
import multiprocessing
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from bipnet.bundle.contents import BundleManifest
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.versions import find_bundle
from bipnet.service.app import create_app
from bipnet.service.recommender import Recommender
from bipnet.service.settings import ServerSettings

SHUTDOWN_SECONDS = 5


def bind(settings: ServerSettings) -> socket.socket:
    """Takes the port. Callers do this first, so that a refusal comes before any slow work."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )[0]
        if not (
            ipaddress.ip_address(address[0]).is_loopback or settings.api_key or settings.allow_unauthenticated
        ):
            raise SettingsError(
                f"--host {settings.host} is open to other machines; set BIPNET_API_KEY, "
                "or pass --allow-unauthenticated"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"cannot listen on {settings.host}:{settings.port}: {error}; choose another --host or --port"
        ) from None
    return listener


def serve(
    models: Path, listener: socket.socket, settings: ServerSettings, announce: Callable[[str], None]
) -> None:
    """Serves until stopped. `announce` gets the URL, from which point on connections are answered."""
    bundle = find_bundle(models)  # once, so that every worker has the same version
    BundleManifest.verify(bundle)  # here, where damage is one line and not a traceback in each worker
    config = uvicorn.Config(
        partial(_load_app, bundle, settings.api_key),
        factory=True,
        workers=settings.workers,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    listener.listen(config.backlog)
    host, port = listener.getsockname()[:2]
    announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    if settings.workers == 1:
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has shut down
            uvicorn.Server(config).run([listener])
    else:
        Multiprocess(config, sockets=[listener]).run()


def _load_app(bundle: Path, api_key: str | None) -> ASGIApp:
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], daemon=True).start()
    app = create_app(Recommender.load(bundle), api_key)
    gc.freeze()  # or each full collection would walk the whole catalogue
    return app


def _stop_after(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would keep the port, and go on serving an old model."""
    supervisor.join()
    signal.raise_signal(signal.SIGTERM)
