"""A stdio MCP server that sends what the SDK would refuse to. A call's arguments come back as its result."""

import json
import sys

TOOLS = [
    {"name": "broken", "inputSchema": {"type": "string"}},
    {"name": "none"},
    {"name": "odd", "inputSchema": {"type": "object", "required": None}, "outputSchema": {"type": "array"}},
    {
        "name": "union",
        "inputSchema": {"anyOf": [{"type": "object", "properties": {"a": {"type": "string"}}}]},
    },
    {"description": "It has no name."},
]
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "raw", "version": "1"},
    "instructions": "Ask before you water.",
}

if __name__ == "__main__":
    for line in sys.stdin:
        match request := json.loads(line):
            case {"method": "initialize"} if "resources" in sys.argv:
                answer = {"result": GREETING | {"capabilities": {"tools": {}, "resources": {}}}}
            case {"method": "initialize"}:
                answer = {"result": GREETING}
            case {"method": "tools/list"}:
                answer = {"result": {"tools": TOOLS}}
            case {"method": "resources/list"}:
                answer = {"result": {"resources": [{"uri": "shed://a", "name": "Pots"}]}}
            case {"method": "resources/read", "params": {"uri": "shed://a"}}:
                answer = {"result": {"contents": [{"uri": "shed://a", "text": "3 pots"}]}}
            case {"method": "resources/read", "params": {"uri": uri}}:
                answer = {"error": {"code": -32002, "message": "Resource not found", "data": {"uri": uri}}}
            case {"method": "tools/call"}:
                answer = {"result": request["params"]["arguments"]}
            case _:
                answer = {"error": {"code": -32601, "message": "Method not found"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
