"""What a host agent uses: the skill and the MCP server."""
