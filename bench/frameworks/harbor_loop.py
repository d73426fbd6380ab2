"""Harbor's best case: the least agent that it can run, with no terminal, log or trajectory."""

import json

from harbor.agents.base import BaseAgent
from openai import AsyncOpenAI

PATH = "/opt/miniconda3/envs/testbed/bin:/usr/local/bin:/usr/bin:/bin"
COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": "bash", "parameters": COMMAND}},
    {"type": "function", "function": {"name": "submit", "parameters": {"type": "object"}}},
]


class BareLoop(BaseAgent):
    @staticmethod
    def name():
        return "bare-loop"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        messages = [{"role": "user", "content": instruction}]
        async with AsyncOpenAI() as client:
            while True:
                reply = await client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS)
                messages.append(reply.choices[0].message)
                [call] = reply.choices[0].message.tool_calls
                if call.function.name == "submit":
                    return
                command = json.loads(call.function.arguments)["command"]
                result = await environment.exec(command, env={"PATH": PATH})
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.stdout or ""})
