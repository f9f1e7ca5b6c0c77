"""The peer of `serve-xlmr`: a FastAPI server around a `transformers` pipeline. Its argument is the model directory."""

import socket
import sys
from typing import Any

import transformers
import uvicorn
from fastapi import FastAPI


def main(directory: str) -> None:
    app, pipeline = FastAPI(), transformers.pipeline("text-classification", directory, top_k=None)

    @app.post("/predict")
    def predict(body: dict[str, list[str]]) -> Any:
        return {"predictions": pipeline(body["texts"], truncation=True, max_length=128)}

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sys.stderr.write(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}\n")
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
