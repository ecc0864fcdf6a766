"""An MCP server on the official SDK, version 1 or 2. Run it with a file, and for HTTP a port."""

import asyncio
import os
import sys
from pathlib import Path

try:
    from mcp.server.mcpserver import Image, MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer
    from mcp.server.fastmcp import Image


def notebook(path):
    server = MCPServer("notebook", log_level="CRITICAL")

    @server.tool(name="notebook.append")
    def append(line: str, times: int | None = None) -> str:
        """Add a line to the notebook."""
        with open(path, "a") as file:
            file.write(f"{line}\n" * (times or 1))
        return "Added."

    @server.tool()
    def read() -> str:
        """Show the whole notebook."""
        return Path(path).read_text()

    @server.tool()
    def sketch():
        """Draw the cover."""
        return Image(data=b"png", format="png")

    @server.tool()
    async def rest(seconds: float) -> str:
        """Wait a while."""
        await asyncio.sleep(seconds)
        return str(os.getpid())

    @server.tool()
    def crash() -> str:
        """End the server's process."""
        os._exit(1)

    return server


def failing(app, path):
    """Answers each call of a tool with the next HTTP status that the file lists, if any."""

    async def serve(scope, receive, send):
        if scope.get("method") != "POST":
            return await app(scope, receive, send)
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        statuses = path.read_text().split() if path.exists() else []
        if statuses and any(b"tools/call" in part.get("body", b"") for part in unread):
            path.write_text(" ".join(statuses[1:]))
            await send({"type": "http.response.start", "status": int(statuses[0])})
            return await send({"type": "http.response.body"})

        async def again():
            return unread.pop(0) if unread else await receive()

        return await app(scope, again, send)

    return serve


if __name__ == "__main__":
    server = notebook(sys.argv[1])
    if sys.argv[2:]:
        import uvicorn

        app = failing(server.streamable_http_app(), Path(f"{sys.argv[1]}.statuses"))
        uvicorn.run(app, port=int(sys.argv[2]), log_level="critical")
    else:
        server.run()
