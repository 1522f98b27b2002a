"""The peer of `edge-cli serve`, in Pillow and ONNX Runtime: onnx_server.py MODEL

It runs the five views of `places100` for each POST. It has no head, which favours it.
"""

import io
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnxruntime

from onnx_tagger import views

SESSION = onnxruntime.InferenceSession(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        photo = io.BytesIO(self.rfile.read(int(self.headers["Content-Length"])))
        SESSION.run(None, {"pixels": views(photo, 128, 5)})
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
