"""The page at `/`. Its files hold no shop data, so they need no key."""

from pathlib import Path

from fastapi import FastAPI, HTTPException, Response

from bipnet.service.http.access import PAGE_ASSETS

FOLDER = Path(__file__).parents[1] / "page"
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # an upgrade must not meet an earlier script
}


def serve_page(api: FastAPI) -> None:
    files = {path.name: path for path in FOLDER.iterdir() if path.suffix in TYPES}

    @api.get(f"{PAGE_ASSETS}/{{name}}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name].read_bytes(), media_type=TYPES[files[name].suffix], headers=HEADERS)

    @api.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")
