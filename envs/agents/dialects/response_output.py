"""Writes a reply as one of OpenAI's Responses, whole or as events."""

from collections.abc import Iterator, Mapping

from harness_gym.envs.agents.dialects.dialect import MODEL, Answer, Json, arguments_of, event
from harness_gym.envs.agents.dialects.response_tools import FlatTool

# For each type of call, the field that is streamed and the name of its events.
_CALL_STREAMS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}


def response_of(answer: Answer, tools: Mapping[str, FlatTool], body: Json) -> Json:
    message, output = answer.message, []
    if reasoning := message.get("reasoning_content"):
        summary = [{"type": "summary_text", "text": reasoning}]
        output.append({"type": "reasoning", "id": f"rs_{answer.id}", "summary": summary})
    calls = message.get("tool_calls") or []
    if message["content"] or not calls:
        part = {"type": "output_text", "text": message["content"], "annotations": []}
        item = {"type": "message", "id": f"msg_{answer.id}", "status": "completed"}
        output.append({**item, "role": "assistant", "content": [part]})
    output += [_call_item(call, tools.get(call["function"]["name"])) for call in calls]
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": 0,
        "model": MODEL,
        "status": "incomplete" if answer.is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if answer.is_cut else None,
        "output": output,
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "previous_response_id": body.get("previous_response_id"),
        "text": body.get("text") or {"format": {"type": "text"}},
        "usage": {
            "input_tokens": answer.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": answer.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": answer.prompt_tokens + answer.completion_tokens,
        },
    }


def response_events(response: Json) -> Iterator[str]:
    begun: Json = {**response, "status": "in_progress", "output": [], "usage": None}
    events: list[tuple[str, Json]] = [
        ("created", {"response": begun}),
        ("in_progress", {"response": begun}),
    ]
    for index, item in enumerate(response["output"]):
        events += [(kind, {"output_index": index, **more}) for kind, more in _item_events(item)]
    events.append((response["status"], {"response": response}))
    for number, (kind, fields) in enumerate(events):
        yield event(f"response.{kind}", sequence_number=number, **fields)


def _call_item(call: Json, tool: FlatTool | None) -> Json:
    """A call to a tool that was not offered goes on as it is, for the agent to refuse."""
    name, text = call["function"]["name"], call["function"]["arguments"]
    item = {"call_id": call["id"], "name": tool.name if tool else name, "status": "completed"}
    if tool and tool.namespace:
        item["namespace"] = tool.namespace
    if tool and tool.is_freeform:
        given = arguments_of(call).get("input")
        text = given if isinstance(given, str) else text
        return {"type": "custom_tool_call", "id": f"ctc_{call['id']}", **item, "input": text}
    return {"type": "function_call", "id": f"fc_{call['id']}", **item, "arguments": text}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    at: Json = {"item_id": item["id"]}
    if item["type"] in _CALL_STREAMS:
        field, name = _CALL_STREAMS[item["type"]]
        yield "output_item.added", {"item": {**item, field: "", "status": "in_progress"}}
        yield f"{name}.delta", {**at, "delta": item[field]}
        yield f"{name}.done", {**at, "name": item["name"], field: item[field]}
    else:
        if item["type"] == "message":
            field, part_name, name = "content", "content_part", "output_text"
            at["logprobs"] = []
        else:
            field, part_name, name = "summary", "reasoning_summary_part", "reasoning_summary_text"
        [part], at[f"{field}_index"] = item[field], 0
        yield "output_item.added", {"item": {**item, field: [], "status": "in_progress"}}
        yield f"{part_name}.added", {**at, "part": {**part, "text": ""}}
        yield f"{name}.delta", {**at, "delta": part["text"]}
        yield f"{name}.done", {**at, "text": part["text"]}
        yield f"{part_name}.done", {**at, "part": part}
    yield "output_item.done", {"item": item}
