"""The FastAPI application: routes, schemas and request limits."""

import logging
from collections.abc import Sequence
from importlib import resources
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

import offlang
from common.errors import InputError
from offlang.explanation import explain
from offlang.model.model import Model
from offlang.server.batcher import Batcher, BatchFunction, OverloadedError, PayloadSize
from offlang.server.middleware import RequestValidationMiddleware

MAX_REQUEST_SIZE = PayloadSize(text_count=1000, character_count=200_000)
MAX_BATCH_SIZE = PayloadSize(text_count=256, character_count=50_000)
MAX_QUEUE_SIZE = PayloadSize(text_count=5000, character_count=1_000_000)
QUEUE_TIMEOUT_SECONDS = 30
# A JSON-escaped surrogate pair takes 12 bytes per character.
MAX_BODY_BYTES = 12 * MAX_REQUEST_SIZE.character_count + 100_000
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'; form-action 'none'"
}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    401: {"description": "The API key is missing or invalid"},
    413: {
        "description": f"Over {MAX_REQUEST_SIZE.text_count:,} texts or {MAX_REQUEST_SIZE.character_count:,} characters"
    },
    415: {"description": "Content-Type is not application/json"},
    422: {"description": "The body does not match the schema"},
    503: {"description": "Overloaded: try again later"},
}

logger = logging.getLogger("offlang")
Label = str | bool | int | float


class Comments(BaseModel):
    model_config = ConfigDict(strict=True)
    texts: list[str] = Field(fail_fast=True)


class Comment(BaseModel):
    model_config = ConfigDict(strict=True)
    text: str


class Prediction(BaseModel):
    label: Label
    scores: dict[str, float]
    unknown_script: bool = Field(description="The text is in a script that the model was not trained on")


class Predictions(BaseModel):
    predictions: list[Prediction]


class Window(BaseModel):
    start: int = Field(description="Offset in code points")
    end: int


class Word(Window):
    word: str
    weight: float = Field(description="Effect of this word on the log-odds of the explained labels")


class Explanation(Prediction):
    explained: list[Label]
    threshold: float | None = Field(description="Decision threshold on the explained labels' summed probability")
    window: Window
    words: list[Word]


def create_app(model: Model, api_key: str | None = None) -> FastAPI:
    """Return the ASGI application for `model`. Without `api_key`, it accepts only loopback host names."""
    app = FastAPI(
        title="offlang",
        version=offlang.__version__,
        docs_url=None,  # FastAPI's documentation pages load third-party scripts.
        redoc_url=None,
        telemetry={"logs": False, "tracing": False},  # Error messages and URLs may contain user text.
    )
    app.add_middleware(RequestValidationMiddleware, api_key=api_key, max_bytes=MAX_BODY_BYTES)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    batcher = Batcher(MAX_BATCH_SIZE, MAX_QUEUE_SIZE, QUEUE_TIMEOUT_SECONDS)
    class_names = list(map(str, model.classes_.tolist()))
    post_route_options: dict[str, Any] = {
        "responses": _ERROR_RESPONSES,
        "max_body_size": MAX_BODY_BYTES,
        # The dependency only declares the key in OpenAPI. The middleware checks it.
        "dependencies": [Security(HTTPBearer(auto_error=False))] if api_key else [],
    }

    def predict_batch(texts: list[str]) -> list[Any]:
        probabilities = model.compute_probabilities(texts)
        columns = (model.decide_labels(probabilities), probabilities, model.has_unknown_script(texts))
        return [
            {"label": label, "scores": dict(zip(class_names, row, strict=True)), "unknown_script": is_unknown}
            for label, row, is_unknown in zip(*(column.tolist() for column in columns), strict=True)
        ]

    # OpenAPI's summaries and operation IDs derive from `name`, and generated clients depend on them.
    @app.post("/predict", name="predict", response_model=Predictions, **post_route_options)
    async def predict_comments(comments: Comments) -> Any:
        return {"predictions": await _submit_texts(batcher, predict_batch, comments.texts)}

    @app.post("/explain", name="explanation", response_model=Explanation, operation_id="explain", **post_route_options)
    async def explain_comment(comment: Comment) -> Any:
        # Only jobs with the same function object are batched, so a new lambda keeps each explanation separate.
        return (await _submit_texts(batcher, lambda texts: [explain(model, texts[0])], [comment.text]))[0]

    @app.get("/health", name="health")
    async def get_health() -> dict[str, Any]:
        return {"status": "ok", "needs_key": api_key is not None}

    page, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js"))
    app.add_route("/", lambda _: HTMLResponse(page, headers=_PAGE_HEADERS), include_in_schema=False)
    app.add_route("/page.js", lambda _: Response(script, media_type="text/javascript"), include_in_schema=False)
    return app


async def _submit_texts(batcher: Batcher, process_batch: BatchFunction, texts: list[str]) -> Sequence[Any]:
    """Return one result per text, and map each failure to an HTTP error."""
    if not (size := PayloadSize.from_texts(texts)).is_within(MAX_REQUEST_SIZE):
        raise HTTPException(
            413,
            f"A request is limited to {MAX_REQUEST_SIZE.text_count:,} texts and {MAX_REQUEST_SIZE.character_count:,} "
            f"characters in total. Received: {size.text_count:,} and {size.character_count:,}.",
        )
    try:
        return await batcher.submit_job(process_batch, texts) if texts else []
    except OverloadedError:
        raise HTTPException(503, "The server is overloaded. Try again later.", {"Retry-After": "5"}) from None
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    except Exception as error:
        logger.error("Inference failed with %s.", type(error).__name__)  # The message may contain user text.
        raise HTTPException(500, "Inference failed.") from None


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    """Replace FastAPI's default response, which echoes the entire input."""
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"]))
    example_body = '{"texts": ["..."]}' if request.url.path.endswith("predict") else '{"text": "..."}'
    return JSONResponse({"detail": f"{location}: {first_error['msg']}. Send {example_body}."}, 422)
