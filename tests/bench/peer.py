"""The workload on LangGraph. It takes the commands that process.go describes.

Usage: peer.py plain|delta sqlite PATH
       peer.py plain|delta dynamodb TABLE
"""

from __future__ import annotations

import random
import sqlite3
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages
from langgraph.prebuilt import ToolNode, tools_condition


class Plain(TypedDict):
    messages: Annotated[list[Any], add_messages]


class Delta(TypedDict):
    messages: Annotated[list[Any], DeltaChannel(_messages_delta_reducer)]


def hex_words(size: int) -> str:
    return random.randbytes(size // 2).hex(" ", 4)[:size]


def lookup(order: str) -> str:
    """Look up an order."""
    return hex_words(2000)


def saver(store: str, where: str) -> Any:
    if store == "sqlite":
        from langgraph.checkpoint.sqlite import SqliteSaver

        connection = sqlite3.connect(where, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")  # as in Tarry
        return SqliteSaver(connection)
    from langgraph_checkpoint_aws import DynamoDBSaver

    return DynamoDBSaver(table_name=where)


class Agent:
    def __init__(self, channel: str, store: str, where: str) -> None:
        self.context = ""
        self.requests: list[list[str]] = []
        graph = StateGraph(Plain if channel == "plain" else Delta)
        graph.add_node("model", self.model)
        graph.add_node("tools", ToolNode([StructuredTool.from_function(lookup)]))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        self.graph = graph.compile(checkpointer=saver(store, where))

    def model(self, state: dict[str, Any]) -> dict[str, Any]:
        messages = state["messages"]
        if self.context:  # in the system prompt, as LangChain's dynamic_prompt has it
            self.requests.append([m.text for m in (SystemMessage(self.context), *messages)])
        if messages[-1].type == "tool":
            return {"messages": [AIMessage(hex_words(400))]}
        call = {"name": "lookup", "args": {"order": "17"}, "id": f"call_{len(messages)}"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def talk(self, session: int, turns: int) -> None:
        for _ in range(turns):
            config = {"configurable": {"thread_id": f"s{session}"}}
            state = self.graph.invoke({"messages": [HumanMessage(hex_words(200))]}, config, durability="sync")
            if [len(m.text) for m in state["messages"][-2:]] != [2000, 400]:
                raise RuntimeError(f"the turn went wrong: {state['messages'][-2:]}")

    def turns(self, sessions: int, turns: int) -> int:
        with ThreadPoolExecutor(sessions) as pool:
            return len(list(pool.map(self.talk, range(sessions), [turns] * sessions)))

    def changing(self, turns: int) -> int:
        for turn in range(turns):
            self.context = f"The cart holds {turn} items."
            self.talk(0, 1)
        return sum(after[: len(before)] == before for before, after in pairwise(self.requests))


if __name__ == "__main__":
    agent = Agent(*sys.argv[1:])
    commands: dict[str, Callable[..., int]] = {"turns": agent.turns, "changing": agent.changing}
    print(0, flush=True)
    for line in sys.stdin:
        name, *numbers = line.split()
        print(commands[name](*map(int, numbers)), flush=True)
