"""A stand-in agent that speaks the Agent Client Protocol, with the habits seen in real ones.

It replays a loaded session, lists "always" first, calls a method that was not offered, and opens in a mode
that asks nothing. $STAND_IN_QUIRKS adds `signed_out`, `never_asks`, `no_choice`, `no_load`, `swaps_session`,
`cut_short`, `malformed`, `summarises` or `crashes`.
"""

import itertools
import json
import subprocess
import sys

from stand_in_model import Conversation, ModelError, has_quirk, run_command, write_file

EFFORTS = {"plain-model": [], "scripted-model": ["low", "high"]}
OPTIONS = [{"optionId": f"id-{kind}", "kind": kind} for kind in ("allow_always", "reject_once", "allow_once")]
numbers = itertools.count(1)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask_client(method, **params):
    send(id=next(numbers), method=method, params=params)
    return json.loads(sys.stdin.readline())


def call_server(server, tool, arguments):
    request = {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    env = {each["name"]: each["value"] for each in server["env"]}
    answer = subprocess.check_output(
        [server["command"], *server["args"]], input=json.dumps(request), env=env, text=True
    )
    return json.loads(answer)["result"]["content"][0]["text"]


class Agent:
    def __init__(self):
        self.chosen = {"model": "plain-model", "effort": None}
        self.mode = "yolo"

    def initialize(self, protocolVersion, **_):
        abilities = {
            "loadSession": not has_quirk("no_load"),
            "promptCapabilities": {"image": not has_quirk("blind")},
        }
        return {"protocolVersion": 1, "agentCapabilities": abilities, "agentInfo": {"version": "3.1.4"}}

    def new(self, cwd, mcpServers):
        if has_quirk("signed_out"):
            raise ModelError(-32000, "Authentication required")
        self.conversation, self.cwd, self.servers = Conversation(), cwd, mcpServers
        return {"sessionId": self.conversation.id, **self.state()}

    def load(self, sessionId, cwd, mcpServers):
        if has_quirk("swaps_session"):
            return self.new(cwd, mcpServers)
        self.conversation, self.cwd, self.servers = Conversation(sessionId), cwd, mcpServers
        if self.conversation.id != sessionId:
            raise ModelError(-32603, "Internal error")
        for message in self.conversation.messages:
            self.say(message["content"])
        return self.state()

    def set_mode(self, sessionId, modeId):
        self.mode = modeId

    def set_config_option(self, sessionId, configId, value):
        self.chosen[configId] = value
        return self.state()

    def prompt(self, sessionId, prompt):
        if has_quirk("crashes"):
            sys.exit("Out of memory")
        if has_quirk("malformed"):
            self.update("agent_message_chunk", content="text")
        self.conversation.add("user", "".join(each.get("text") or each["data"] for each in prompt))
        usage = {"inputTokens": 0, "cachedReadTokens": 0, "outputTokens": 0, "totalTokens": 0}
        while True:
            text, calls, response = self.conversation.ask(**self.chosen)
            counts = response["usage"]
            spent = (counts["prompt_tokens"] - 30, 30, counts["completion_tokens"], counts["total_tokens"])
            usage = {name: so_far + more for (name, so_far), more in zip(usage.items(), spent, strict=True)}
            is_summarised = has_quirk("summarises") and not calls
            self.update("usage_update", used=10 if is_summarised else counts["total_tokens"], size=1000)
            self.say("Let me see." if calls else text)
            for name, given in calls:
                self.conversation.add("tool", self.use_tool(name, given))
            if not calls:
                return {"stopReason": "max_tokens" if has_quirk("cut_short") else "end_turn", "usage": usage}

    def use_tool(self, name, given):
        call = {"toolCallId": f"call-{next(numbers)}"}
        kind = {"write_file": "edit", "bash": "execute"}.get(name, name)
        server = next((each for each in self.servers if name.startswith(f"{each['name']}_")), None)
        kind = "other" if server else kind
        self.update("tool_call", **call, kind=kind, title=given.get("description", name), status="pending")
        locations = [{"path": given["path"]}] if "path" in given else []
        self.update("tool_call_update", **call, rawInput=given, locations=locations)
        if self.mode == "default" and not has_quirk("never_asks"):
            answer = ask_client("session/request_permission", toolCall=call, options=OPTIONS)
            chosen = answer["result"]["outcome"].get("optionId")
            self.mode = "yolo" if chosen == "id-allow_always" else self.mode
            if chosen not in ("id-allow_once", "id-allow_always"):
                self.update("tool_call_update", **call, status="failed")
                return f"Refused {name}."
        output = f"Allowed {name}."
        if kind == "edit":
            ask_client("fs/write_text_file", path=given["path"], content=given["content"])
            output = write_file(given["path"], given["content"])
        elif server:
            output = call_server(server, name.removeprefix(f"{server['name']}_"), given)
        elif kind == "execute":
            output = run_command(given["command"], given.get("cwd", self.cwd))
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        self.update("tool_call_update", **call, status="completed", content=content)
        return output

    def state(self):
        modes = {"currentModeId": self.mode, "availableModes": [{"id": "default"}, {"id": "yolo"}]}
        models = [{"group": "all", "options": [{"value": model, "name": model.title()} for model in EFFORTS]}]
        efforts = [{"value": effort} for effort in EFFORTS[self.chosen["model"]]]
        options = [
            {"id": name, "category": category, "currentValue": self.chosen[name], "options": choices}
            for name, category, choices in (("model", "model", models), ("effort", "thought_level", efforts))
            if choices and not has_quirk("no_choice")
        ]
        return {"modes": modes, "configOptions": options}

    def say(self, text):
        for half in (text[: len(text) // 2], text[len(text) // 2 :]):
            self.update("agent_message_chunk", content={"type": "text", "text": half})

    def update(self, name, **fields):
        update = {"sessionUpdate": name, **fields}
        send(method="session/update", params={"sessionId": self.conversation.id, "update": update})


if __name__ == "__main__":
    print("A banner that is not JSON.", flush=True)
    agent = Agent()
    while line := sys.stdin.readline():
        request = json.loads(line)
        try:
            handler = getattr(agent, request["method"].removeprefix("session/"))
            send(id=request["id"], result=handler(**request["params"]))
        except ModelError as error:
            send(id=request["id"], error={"code": error.status, "message": str(error)})
