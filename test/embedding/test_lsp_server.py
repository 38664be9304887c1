"""nn-lsp-server reports the verifier's errors to an editor."""

import json
import subprocess

from nn_testing.tools import BUILD

TEXT = """func.func @f(%x: tensor<2x3xf32>) {
  %y = nn.softmax %x axis = 2 : tensor<2x3xf32>
  return
}"""


def test_diagnostics():
    document = {"uri": "file:///model.mlir", "languageId": "mlir", "version": 1, "text": TEXT}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    session = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    replies = subprocess.run(
        [BUILD / "bin" / "nn-lsp-server"], input=session.encode(), capture_output=True, check=True
    )
    assert b"'nn.softmax' op axis must be in [0, 2), got 2" in replies.stdout
