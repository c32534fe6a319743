"""A container's health check: exits with 0 if the server beside it is ready."""

import os
from http import HTTPStatus
from http.client import HTTPConnection

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", int(os.environ["BIPNET_PORT"]), timeout=4)
    connection.request("GET", "/health/ready")
    raise SystemExit(connection.getresponse().status != HTTPStatus.OK)
