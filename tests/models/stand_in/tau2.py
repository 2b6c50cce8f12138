"""Stands in for TAU-2, whose makers publish no package: the names that the adapter uses, as its
sources define them. `tau2 run --tasks FILE --save-to FILE` plays each opening line to the agent,
whose reply is its system prompt."""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace


@dataclass
class Message:
    role: str
    content: str
    raw_data: dict | None = None


class UserMessage(Message):
    pass


class LLMAgent:
    def __init__(self, tools, domain_policy, llm, llm_args=None):
        self.domain_policy = domain_policy

    def get_init_state(self, message_history=None):
        return SimpleNamespace(system_messages=[Message("system", self.domain_policy)], messages=[])

    def generate_next_message(self, message, state):
        return Message("assistant", state.system_messages[0].content, {"model": "m"}), state


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["run"])
    parser.add_argument("--agent", choices=factories)
    parser.add_argument("--tasks", type=Path)
    parser.add_argument("--save-to", type=Path)
    options = parser.parse_args()
    results = json.loads(options.tasks.read_text())
    results["info"]["agent_info"]["implementation"] = options.agent
    for run in results["simulations"]:
        task = SimpleNamespace(id=run["task_id"])
        agent = factories[options.agent](
            tools=[], domain_policy="Be kind.", llm="m", llm_args={}, task=task
        )
        state, opening = agent.get_init_state(), run["messages"][1]["content"]
        for line in (opening, "Thanks."):
            reply, state = agent.generate_next_message(UserMessage("user", line), state)
            run["messages"].append(
                {**asdict(reply), "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
            )
    options.save_to.write_text(json.dumps(results))


factories = {}
registry = SimpleNamespace(
    register_agent_factory=lambda create, name: factories.update({name: create})
)
cli = sys.modules[__name__]
for module in ("agent.llm_agent", "data_model.message", "registry"):
    sys.modules[f"tau2.{module}"] = cli
