"""Runs the HTTP interface under uvicorn."""

import ipaddress
import multiprocessing
import os
import resource
import shutil
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from bipnet.bundle.contents import BundleManifest
from bipnet.bundle.errors import SettingsError
from bipnet.bundle.versions import models_folder
from bipnet.bundle.withheld import Withheld
from bipnet.service import logs
from bipnet.service.finders.choice import choose_device
from bipnet.service.http.app import App
from bipnet.service.key_file import with_admin_key
from bipnet.service.live.swapping import first_sound
from bipnet.service.live.worker import Worker
from bipnet.service.metrics import SHARED_FOLDER
from bipnet.service.settings import ServerSettings
from bipnet.service.stores import open_store, store_folder
from bipnet.service.stores.interface import Cursor

SHUTDOWN_SECONDS = 5
MEMORY = "/dev/shm"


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
    # Checked here, where a fault is one line and not a traceback in each worker.
    settings = with_admin_key(settings)
    if settings.device == "cuda":
        choose_device(settings.device)
    first_sound(models, partial(BundleManifest.verify, files=settings.workers > 1))
    Withheld.load(models_folder(models))
    for folder in {models_folder(models), store_folder(models, settings.store)}:
        open_store(folder, None).read(Cursor())
    open_store(folder, settings.redis_url)
    # The usual limit of 1,024 open files would be reached before the queue is full.
    with suppress(ValueError):  # macOS has a lower ceiling than it states
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if settings.workers == 1:
        config = _configure(models, settings, None)
        config.load()  # which checks the bundle's files
        _open_to_callers(listener, config, announce)
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has shut down
            uvicorn.Server(config).run([listener])
        return
    # In memory where the system offers it: a full disk must not stop the workers from meeting.
    with TemporaryDirectory(prefix="bipnet-", dir=MEMORY if os.access(MEMORY, os.W_OK) else None) as shared:
        os.environ[SHARED_FOLDER] = shared
        config = _configure(models, settings, Path(shared))
        _open_to_callers(listener, config, announce)
        Multiprocess(config, sockets=[listener]).run()


def _configure(models: Path, settings: ServerSettings, meeting_place: Path | None) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_load_app, models, settings, meeting_place),
        log_config=logs.CONFIGURATION,
        factory=True,
        loop="bipnet.service.http.accepting:Loop",
        workers=settings.workers,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="on",
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


def _open_to_callers(
    listener: socket.socket, config: uvicorn.Config, announce: Callable[[str], None]
) -> None:
    listener.listen(config.backlog)
    host, port = listener.getsockname()[:2]
    announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")


def _load_app(models: Path, settings: ServerSettings, meeting_place: Path | None) -> ASGIApp:
    if meeting_place and (supervisor := multiprocessing.parent_process()):
        threading.Thread(target=_stop_after, args=[supervisor, meeting_place], daemon=True).start()
    threadpool_limits(1)  # more cores take more workers
    return App(Worker(models, settings, meeting_place))


def _stop_after(supervisor: BaseProcess, meeting_place: Path) -> None:
    """A worker that outlived a killed supervisor would keep the port, with nobody to stop it."""
    supervisor.join()
    shutil.rmtree(meeting_place, ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)
