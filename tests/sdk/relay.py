"""Carries the Rust tests' requests to a server through the official MCP SDK.

Usage: relay.py MODE PROGRAM [ARGUMENT...]. Requests and results are JSON, one a line.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from pydantic import BaseModel


def say(message: dict[str, object]) -> None:
    print(json.dumps(message), flush=True)


async def relay(mode: str, program: str, *arguments: str) -> None:
    server = StdioServerParameters(command=program, args=list(arguments))
    async with Client(server, mode=mode) as client:
        name = client.server_info.name if client.server_info else None
        say({"version": client.protocol_version, "server": name})
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            request = json.loads(line)
            result: BaseModel
            if request["method"] == "tools/list":
                result = await client.list_tools()
            else:
                result = await client.call_tool(**request["params"])
            say({"result": result.model_dump(mode="json", by_alias=True)})


if __name__ == "__main__":
    asyncio.run(relay(*sys.argv[1:]))
